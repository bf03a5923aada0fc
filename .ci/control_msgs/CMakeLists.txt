# control_msgs has no wheel, so .ci/ros builds the one action that the bridge serves.
cmake_minimum_required(VERSION 3.20)
project(control_msgs)

set(uses action_msgs builtin_interfaces std_msgs trajectory_msgs)
foreach(package ament_cmake rosidl_default_generators ${uses})
  find_package(${package} REQUIRED)
endforeach()

# rclpy needs only the C type support, and C++'s is the slowest to compile.
list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "^[a-z_]*_cpp:")

rosidl_generate_interfaces(control_msgs
  action/FollowJointTrajectory.action msg/JointComponentTolerance.msg msg/JointTolerance.msg
  DEPENDENCIES ${uses})
ament_package()
