"""How much a spec may expand to. Each limit is far above real use."""

FILES = 100
TOTAL_BYTES = 2_000_000
BLOCK_DEPTH = 32
LAYERS = 5_000
STEPS = 80_000  # expressions evaluated and turns of loops, all together
VALUE_SIZE = 10_000  # characters of a string, or items of a list at any depth
NESTING = 40  # of lists and objects, however they were put together
DIAGNOSTICS = 100
