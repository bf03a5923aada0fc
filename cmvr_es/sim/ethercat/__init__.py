"""A chain of CiA 402 drives on EtherCAT, byte for byte. It shares no code with the backend that drives it."""
