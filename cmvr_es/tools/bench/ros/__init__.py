"""`cmvr-es bench --ros`. Only `nodes` imports ROS, and it runs in child processes."""
