"""The X-ray sources, apart from `_pxrd` so that listing them loads no science library."""

# In Å. Without a 1, the weighted mean of the doublet.
WAVELENGTHS = {
    "cu-ka": 1.54184,
    "cu-ka1": 1.54056,
    "mo-ka": 0.71073,
    "co-ka": 1.79026,
    "fe-ka": 1.93735,
    "cr-ka": 2.29100,
    "ag-ka": 0.560885,
}
