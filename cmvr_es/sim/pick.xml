<!-- A table, a cube and a bin. The origin is on the table, in front of the robot: x forward, y left, z up. -->
<mujoco model="pick">
  <worldbody>
    <light pos="0.3 0 1.5" dir="-0.2 0 -1" directional="true" castshadow="false"/>
    <camera name="front" pos="0.55 -0.22 0.42" xyaxes="0 1 0 -0.55 0 0.84" fovy="55"/>
    <geom name="table" type="box" pos="0.1 0 -0.01" size="0.2 0.5 0.01" rgba="0.76 0.64 0.48 1"/>
    <body name="cube" pos="0 -0.15 0.02">
      <freejoint/>
      <geom name="cube" type="box" size="0.02 0.02 0.02" mass="0.15" rgba="0.85 0.15 0.15 1"/>
    </body>
    <body name="bin" pos="0 -0.34 0">
      <geom type="box" pos="0 0 0.002" size="0.07 0.07 0.002" rgba="0.15 0.45 0.7 1"/>
      <geom type="box" pos="0.073 0 0.02" size="0.003 0.076 0.02" rgba="0.2 0.55 0.8 1"/>
      <geom type="box" pos="-0.073 0 0.02" size="0.003 0.076 0.02" rgba="0.2 0.55 0.8 1"/>
      <geom type="box" pos="0 0.073 0.02" size="0.07 0.003 0.02" rgba="0.2 0.55 0.8 1"/>
      <geom type="box" pos="0 -0.073 0.02" size="0.07 0.003 0.02" rgba="0.2 0.55 0.8 1"/>
      <site name="goal" type="box" pos="0 0 0.02" size="0.07 0.07 0.02" rgba="0 0 0 0"/>
    </body>
  </worldbody>
</mujoco>
