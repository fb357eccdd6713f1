"""`tpugen verify`: compiling a step for a TPU that is not there."""
