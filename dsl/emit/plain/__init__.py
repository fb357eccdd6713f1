"""The second target: scripts with no runtime, which use only the libraries' public names."""
