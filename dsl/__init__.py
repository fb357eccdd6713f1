"""Compile .tpuspec files into standalone Keras scripts."""
