"""Using the winner of a run: export, predict and scan."""
