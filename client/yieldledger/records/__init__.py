"""Tables, zones, the field's vocabulary, canonical form and seals. Nothing here does I/O."""
