"""`cmvr-es ros`. Only `node`, `action` and `program` import ROS. docs/how-to/ros.md is the manual."""
