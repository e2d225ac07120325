"""The main flow: plan -> lock -> reuse -> install -> execute -> judge -> retry -> store."""
