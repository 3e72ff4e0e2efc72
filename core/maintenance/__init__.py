"""Work on a whole store: export, import, upgrade, rekeying and repair of wake times."""
