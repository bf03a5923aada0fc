"""Records a running edge: a tap inside it, and a process beside it that does the slow work."""
