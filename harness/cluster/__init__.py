"""Running on the machines of a Dask cluster.

The *client* is the process in which the user gave the command. A *machine* is a host, together with
the cores that its Dask workers may use. Dask serves only to reach the machines: on each one an
*agent*, a process of its own, does the work, so that nothing of Dask's is in what measures.

    executor, diagnose → machine_pool → session → connection ⇢ Dask ⇢ relay → agent → jobs

A *job* is one request to one machine, such as "measure this case". It travels like this:

1. `executor.py` (for compare) or `diagnose.py` (for doctor and calibrate) hands the job to the
   `MachinePool`, which passes it to that machine's `Session`, a thread in the client.
2. Before its first job, the session starts the agent and uploads the `Bundle`: the options, data
   and source files of the run.
3. The session pickles the job into one line, and has Dask call `relay.exchange` in a Dask worker.
   The relay writes the line to the agent's standard input.
4. The agent locks the machine's cores (`locks.py`), runs the job (`jobs.py`), and writes one line
   to its standard output: "done JSON", or "refused JSON" with a message for the user. Until then
   it writes "progress JSON" lines. If the agent dies, the relay answers "ended REASON" for it.
5. The session polls the relay until that reply comes. The pool returns it to the executor, whose
   `ResultCollector` adds each measured case to the results, and saves them.

An agent holds a *lease*, which every message from the client renews. If the lease runs out, the
agent takes the client for dead, deletes its files and exits.
"""
