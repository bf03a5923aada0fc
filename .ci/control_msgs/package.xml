<?xml version="1.0"?>
<package format="3">
  <name>control_msgs</name>
  <version>0.0.0</version>
  <description>For tests: one action, with the fields that ros-controls/control_msgs gives it in Jazzy.</description>
  <maintainer email="nobody@example.org">cmvr-es</maintainer>
  <license>As cmvr-es</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
