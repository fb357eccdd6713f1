"""`tpugen audit`: reading a spec's data with its own scripts."""
