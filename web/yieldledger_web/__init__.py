"""The browser app, over the public API alone. `yieldledger serve` starts it."""
