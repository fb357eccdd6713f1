"""From `model`, shared networks and objectives to graphs."""
