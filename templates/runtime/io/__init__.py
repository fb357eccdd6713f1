"""Files, optional libraries, and the other processes of a run."""
