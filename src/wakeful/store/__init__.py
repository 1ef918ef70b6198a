"""The inbox, ledger, outbox and all state that a limit depends on."""
