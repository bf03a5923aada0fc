"""Settings, models, records, channels and errors: what every other layer is built on."""
