"""The colours that the 3D view and the report page share: red, green and blue, from 0 to 255."""

LEADER, FOLLOWER = (0, 114, 178), (230, 159, 0)
