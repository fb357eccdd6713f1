"""Every word and setting of the language, with those of the kinds and the sources."""
