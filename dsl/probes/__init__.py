"""What needs data or heavy libraries. Only `init --from`, `audit` and `verify` load these."""
