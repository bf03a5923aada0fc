<?xml version="1.0"?>
<!-- An invented arm of seven joint modules. It stands upright with every joint at zero. Metres, kilograms, radians. -->
<robot name="ethercat_example">
  <link name="base">
    <inertial>
      <origin xyz="0 0 0.06"/>
      <mass value="3.0"/>
      <inertia ixx="0.00728" iyy="0.00728" izz="0.00735" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.06"/>
      <geometry><cylinder radius="0.07" length="0.12"/></geometry>
    </collision>
  </link>

  <joint name="j1" type="revolute">
    <parent link="base"/>
    <child link="link1"/>
    <origin xyz="0 0 0.12"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="80" velocity="2.5"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0 0 0.08"/>
      <mass value="2.4"/>
      <inertia ixx="0.00693" iyy="0.00693" izz="0.00363" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.08"/>
      <geometry><cylinder radius="0.055" length="0.16"/></geometry>
    </collision>
  </link>

  <joint name="j2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0 0 0.16"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.9" upper="1.9" effort="80" velocity="2.5"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="0 0 0.09"/>
      <mass value="2.2"/>
      <inertia ixx="0.00731" iyy="0.00731" izz="0.00275" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.05" length="0.18"/></geometry>
    </collision>
  </link>

  <joint name="j3" type="revolute">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="50" velocity="2.5"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="0 0 0.09"/>
      <mass value="1.7"/>
      <inertia ixx="0.00545" iyy="0.00545" izz="0.00172" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.045" length="0.18"/></geometry>
    </collision>
  </link>

  <joint name="j4" type="revolute">
    <parent link="link3"/>
    <child link="link4"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 1 0"/>
    <limit lower="0.15" upper="2.5" effort="50" velocity="2.5"/>
  </joint>
  <link name="link4">
    <inertial>
      <origin xyz="0 0 0.09"/>
      <mass value="1.4"/>
      <inertia ixx="0.00434" iyy="0.00434" izz="0.00112" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.04" length="0.18"/></geometry>
    </collision>
  </link>

  <joint name="j5" type="revolute">
    <parent link="link4"/>
    <child link="link5"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="20" velocity="2.5"/>
  </joint>
  <link name="link5">
    <inertial>
      <origin xyz="0 0 0.08"/>
      <mass value="1.0"/>
      <inertia ixx="0.00244" iyy="0.00244" izz="0.00061" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.08"/>
      <geometry><cylinder radius="0.035" length="0.16"/></geometry>
    </collision>
  </link>

  <joint name="j6" type="revolute">
    <parent link="link5"/>
    <child link="link6"/>
    <origin xyz="0 0 0.16"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.9" upper="1.9" effort="20" velocity="2.5"/>
  </joint>
  <link name="link6">
    <inertial>
      <origin xyz="0 0 0.045"/>
      <mass value="0.7"/>
      <inertia ixx="0.00069" iyy="0.00069" izz="0.00043" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.045"/>
      <geometry><cylinder radius="0.035" length="0.09"/></geometry>
    </collision>
  </link>

  <joint name="j7" type="revolute">
    <parent link="link6"/>
    <child link="link7"/>
    <origin xyz="0 0 0.09"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="20" velocity="2.5"/>
  </joint>
  <link name="link7">
    <inertial>
      <origin xyz="0 0 0.035"/>
      <mass value="0.4"/>
      <inertia ixx="0.00025" iyy="0.00025" izz="0.00018" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.035"/>
      <geometry><cylinder radius="0.03" length="0.07"/></geometry>
    </collision>
  </link>

  <joint name="flange" type="fixed">
    <parent link="link7"/>
    <child link="tool"/>
    <origin xyz="0 0 0.07"/>
  </joint>
  <link name="tool"/>
</robot>
