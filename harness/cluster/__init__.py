"""Running on the machines of a Dask cluster.

    executor, diagnose → fleet → session → connection ⇢ Dask ⇢ relay → agent → jobs

Left of Dask is the client. The relay lives in a Dask worker and only passes bytes. The agent is a
process of its own beside it, so that nothing of Dask's is in what measures.
"""
