"""An arm of CiA 402 drives, with this computer as their EtherCAT master.

`cia402`, `process_data` and `drives` are pure. `chain` and `commissioning` speak to the drives through
pysoem, and `arm` joins the two halves, in the driver's process.
"""
