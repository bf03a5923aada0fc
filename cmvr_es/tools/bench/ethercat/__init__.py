"""Times the EtherCAT backend on the wire, beside a bare pysoem loop."""
