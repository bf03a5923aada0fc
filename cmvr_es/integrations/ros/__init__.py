"""`cmvr-es ros`. Only `node`, `action` and `program` import ROS. docs/ros.md is the manual."""
