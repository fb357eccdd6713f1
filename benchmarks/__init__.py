"""tpugen beside what people write by hand. Run `make bench`."""
