"""The ways in which a run is shown: terminal, HTML, Markdown, CSV, JSON and notebook.

Every view is computed from a run's `Results` alone. `harness.analysis` turns results into
sentences (`Statement`), `tables` turns them into tables of text and `charts` into charts.
`sections` puts the tables in order, and one module for each format lays them out.

Throughout, a *contender* is one of the frameworks or functions being compared. A *case* is a
workload at one shape, such as matmul:256. A *cell* is one case run by one contender, with one
implementation, device, dtype, mode and thread count.
"""
