"""truetick beside its peers, on pairs whose true difference is known by construction."""
