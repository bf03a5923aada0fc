# Put this in your MoveIt configuration's config folder, and start bridge.launch.py with planner:=false.
moveit_controller_manager: moveit_simple_controller_manager/MoveItSimpleControllerManager

moveit_simple_controller_manager:
  controller_names: [cmvr_es]
  # MoveIt calls the action that is named by the controller's name, a slash, and action_ns.
  cmvr_es:
    type: FollowJointTrajectory
    action_ns: follow_joint_trajectory
    default: true
    joints: [right_j1, right_j2, right_j3, right_j4, right_j5, right_j6, right_j7, right_gripper]

trajectory_execution:
  # The Safety Gate slows a move that is too quick for it, and MoveIt would cancel that as overdue.
  allowed_execution_duration_scaling: 3.0
  allowed_goal_duration_margin: 2.0
  # Radians. A compliant arm rests a little away from where it was sent.
  allowed_start_tolerance: 0.05
