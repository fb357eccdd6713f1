"""Many runs at once: sweeping over a spec's constants, and comparing what the runs left."""
