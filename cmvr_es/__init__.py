"""Force-feedback teleoperation between two computers. docs/compatibility.md lists what is public."""
