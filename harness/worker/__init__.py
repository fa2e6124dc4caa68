"""The code that runs inside a framework's process. It needs only NumPy and Python 3.10.

The parent, which is the harness's main process, imports no framework. It starts a process called a
worker for each contender and device, and sends it the requests that are defined in
`wire/messages.py`. A contender is a framework in one Python environment, and its adapter is the
class through which the harness drives it. A workload is a computation, such as matmul. A cell is
one workload at one shape, run by one contender with one set of options, and its task says what to
call. Its operands are the input arrays. They come from the parent in files, and its outputs go back
in files.

The life of a worker:

1. `main` sets up the pipes, and `server` answers requests, one at a time, until the parent closes
   them. Whatever must outlive a request is kept in a `state.State`.
2. `LoadAdapter` creates the adapter, and `ImportFramework` imports its framework (`startup`).
3. For each cell, `OpenCell` makes the first call and stores its outputs for the parent to check.
   `Probe` and `TimeEndToEnd` make further calls, and `CloseCell` frees the cell (`cells`).

Most cells are timed in other processes, because the work of step 3 changes what later calls cost
(`allocator` says why). A timing process runs this same server:

1. It is forked from a template, which has done the imports and has run nothing (`forks`). Where
   forking is unsafe, it is started as a worker is.
2. `LoadFunction` loads what is to be timed. `StartTiming` loads the operands and warms up. Each
   `TakeTurn` gives a turn (one timed sample), and `FetchLastOutput` a result to check (`timing`).

A cell on a GPU, or an approximate search, takes its turns in the worker that checked it. For a
function that cannot be pickled, `run/in_caller.py` calls `server.answer` in the user's own process.

The modules:

    Serving requests
        main, server, state     the entry point, the request loop, and what it keeps
        failures                turns an exception into a cell's status
    Handlers of requests
        startup, forks          load an adapter and its framework; copy the process
        cells, timing           check a cell; time it
        workload_file, callers  run a workload file's NumPy code; load functions sent by the user
        model_requests          export, convert and look inside a model
        sources                 reports which code was run
        pitfalls                samples the slow loops of the pitfalls preset
    Programs, each of which is a task made ready to call
        program, programs       the base class, and which subclass runs each kind of task
        search, functions       a nearest-neighbour search; a function of the user's
        models                  a user's model
        steps, stepper          time a stateful function, such as a training step
    Measuring
        timer, rotation         the timed loop; its variant that goes through a set of queries
        operands                fresh copies of a cell's inputs
        proofs, remembering     checks that a time is of real work
        layout, allocator       where arrays lie in memory, and glibc's malloc
        meters                  the operating system's counters
        variation               makes processes differ, for `calibrate`
    Finding code
        adapters, loading       an adapter's class and methods; a user's function
        user_files, file_inputs import a workload file; call its `inputs`
    A user's values
        arguments, results      what a function is passed, and what it returns
        values, texts           turn any value into arrays that can be compared
        simplifying, value_kinds  reduce other libraries' objects to plain ones; tell kinds apart
"""
