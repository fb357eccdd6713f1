"""Code that never varies. A script gets the definitions that it uses, pasted in."""
