"""The stages of a run, its worker processes and the folder that it writes to.

All of this code runs in the *parent*, the harness's main process, which imports no framework. A
framework runs in a *worker* process, which the parent sends requests. A *contender* is a
framework's adapter in one Python interpreter. A *case* is a workload at one shape, and a *cell* is
one case run by one contender, with one implementation, device, dtype, mode and thread count.

The path of one case:

1. `discovery.discover` starts the workers and asks what each can run. It does so once for the whole
   run, and yields a `Run`. `harness.planning` then turns each case into cells.
2. `reference.reference_for` makes the case's inputs, and the checks that its outputs must pass.
3. `measure.measure` takes each cell through a series of *steps*. A step is a function from one
   `Measurement` to a fuller one, and the first step that fails ends the cell. The steps make a
   first call, judge the outputs, and time the copies to and from the device.
4. `rounds.sample_in_rounds` times the cells that passed. In each *round* every cell takes one
   *turn*, which gives one sample, until the ratios between cells are known closely enough.
5. The last outputs are judged too, and `records.record` makes the `Cell` that results store.

The modules, by job:

    Setting up a run
        context         `Run`, which every later stage is given, and progress reports
        discovery       the discover stage
        choosing        which contenders take part
        examining       asking a contender for its version, devices and code
        gpu_notes       why a GPU goes unused
        builds          the GPU builds that bootstrap.py installed
        inputs          the user's data files and arrays
        folder, resume  the output folder, and finishing a run that was interrupted
        forecast        how long the run will take
    Processes
        process, forks  one child process and its pipes
        groups, jobs    pausing and killing it, with the processes that it starts
        memory_watcher  its peak memory, where it cannot measure that itself
        worker_handle   a framework in such a process, restarted after a crash
        pool            the pool of all workers
        timing          the fresh processes in which one cell is timed
        placing         whether the user's functions can be sent to a worker
        in_caller       running them in the user's own process if they cannot
        method_runner   one untimed call of an adapter's method
    Measuring a case
        reference       its inputs and checks
        measure         the order of the steps, and which cells run together
        remote_cell     the requests that are sent for one cell
        cell            `Measurement`: what is known of one cell so far
        checking        the steps that judge outputs
        scales, search  further steps for cosines and for approximate searches
        models, truths  the steps for a model's variants, and the outputs that they must match
        exports         making the .onnx files that variants run
        phases          the steps that take times outside the rounds
        rounds, turns   the rounds, and one cell's part in them
        core_use        the cores that it used in them, and its wait for others
        stopping        which ratios need more rounds
        kept_memory     timing again with freed memory kept
        records         turning a `Measurement` into a stored `Cell`
        model_records   adding what only a model's cells have
        outputs         comparing and saving outputs
        file_names      the names under which they are saved
    The machine
        machine, gpus   its cores, memory and GPUs
        limits          what fits in host memory, on disk and in the time allowed
        device_memory   what fits on a GPU
"""
