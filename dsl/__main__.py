"""The process that `tpugen` starts."""

import gc


def start() -> None:
    # Start-up makes many objects and frees few, so Python's default collects in vain.
    gc.set_threshold(200_000)
    from .cli import main

    try:
        main(prog_name="tpugen")
    finally:
        gc.freeze()  # nor is there a need to collect on the way out


if __name__ == "__main__":
    start()
