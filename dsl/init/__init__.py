"""`tpugen init --from`: guessing what data holds, and drafting a spec for it."""
