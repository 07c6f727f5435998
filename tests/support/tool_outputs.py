"""What benchmark programs print, in their layouts and with made-up figures."""

import json


def stamped(text):
    return "".join(f"[05/06/2025-09:00:01] [I] {line}\n" for line in text.splitlines())


def trtexec_line(label, median):
    figures = {"min": median - 0.25, "max": median + 2, "mean": median + 0.125, "median": median}
    figures |= {"percentile(90%)": median + 0.5, "percentile(99%)": median + 1}
    return f"{label}: " + ", ".join(f"{key} = {value} ms" for key, value in figures.items()) + "\n"


TRTEXEC_LOG = stamped(
    "Timing trace has 400 queries over 3.01 s\n"
    + "Average on 10 runs - GPU latency: 6.61 ms - Host latency: 7.62 ms (enqueue 1.1 ms)\n" * 4
    + "=== Performance summary ===\nThroughput: 133 qps\n"
    + trtexec_line("Latency", 7.5)
    + trtexec_line("End-to-End Host Latency", 14.5)
    + trtexec_line("H2D Latency", 0.75)
    + trtexec_line("GPU Compute Time", 6.5)
    + "Total GPU Compute Time: 2.65 s\n"
)
TRTEXEC_7 = stamped("""Timing trace has 400 queries over 3.01 s
Host Latency
min: 7.25 ms (end to end 14.1 ms)
max: 9.5 ms (end to end 16.2 ms)
mean: 7.625 ms (end to end 14.7 ms)
median: 7.5 ms (end to end 14.5 ms)
percentile: 8.5 ms at 99% (end to end 15.9 ms at 99%)
Enqueue Time
min: 0.9 ms
max: 1.4 ms
median: 1.1 ms
GPU Compute
min: 6.25 ms
max: 8.5 ms
mean: 6.625 ms
median: 6.5 ms
""")
TRTEXEC_LAYERS = stamped("""=== Profile (1000 iterations ) ===
   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer
    1496.00       1.4960       1.4900      74.8   Conv_0 + Relu_1
       4.00       0.0040       0.0040       0.2   Reformatting CopyNode for Input Tensor 0 to Gemm_2
     500.00       0.5000       0.4980      25.0   Gemm_2
    2000.00       2.0000       1.9920     100.0   Total
""")
TRTEXEC_7_LAYERS = stamped("""=== Profile (1000 iterations ) ===
           Layer   Time (ms)   Avg. Time (ms)   Time %
 Conv_0 + Relu_1     1496.00             1.50     74.8
    Softmax 1.25        4.00             0.00      0.2
          Gemm_2      500.00             0.50     25.0
           Total     2000.00             2.00    100.0
""")
BENCHMARK_APP = """[Step 7/11] Loading the model to the device
[ INFO ] Compile model took 210.40 ms
[ INFO ] First inference took 19.20 ms
[Step 11/11] Dumping statistics report
[ INFO ] Count:            400 iterations
[ INFO ] Duration:         3050.00 ms
[ INFO ] Latency:
[ INFO ]    Median:        7.50 ms
[ INFO ]    Average:       7.62 ms
[ INFO ]    Min:           7.25 ms
[ INFO ]    Max:           9.51 ms
[ INFO ] Throughput:   131.15 FPS
"""
BENCHMARK_REPORT = """Command line parameters
-niter;400

Configuration setup
number of iterations;400
duration (ms);0

Execution results
compile model time (ms);210.40
total execution time (ms);3050.00
total number of iterations;400
latency (ms);7.50
avg latency;7.62
min latency;7.25
max latency;9.51
throughput;131.15
"""
PERF_TEST_OLD = """Session creation time cost:0.31 s
Total inference time cost:3.05 s
Total inference requests:400
Average inference time cost:7.625 ms
Total inference run time:3.06 s
"""
PERF_TEST = PERF_TEST_OLD.replace(":", ": ") + (
    "Runs:400\nMin Latency: 0.00725 s\nMax Latency: 0.0095 s\nP50 Latency: 0.0075 s\nP90 Latency: 0.008 s\n"
    "P95 Latency: 0.0082 s\nP99 Latency: 0.0085 s\nP999 Latency: 0.0095 s\n"
)
LITERT_RESULTS = """ BENCHMARK RESULTS
Model initialization:  31.00 ms
Warmup (first):        19.20 ms
Warmup (avg):          9.10 ms (5 runs)
Inference (avg):       7.62 ms (400 runs)
Inference (min):       7.25 ms
Inference (max):       9.51 ms
Inference (median):    7.50 ms
Inference (p5):        7.30 ms
Inference (p95):       8.20 ms
"""
LITERT_JSON = json.dumps(
    {
        "latency": {"init_ms": 31.0, "warmup_avg_ms": 9.1, "avg_ms": 7.62, "min_ms": 7.25, "max_ms": 9.51}
        | {"median_ms": 7.5, "p5_ms": 7.3, "num_runs": 400}
    },
    indent=2,
)
LOADGEN = """MLPerf Results Summary
Scenario : SingleStream
90.0th percentile latency (ns) : 8000000
Result is : VALID
 * Processed at least 64 queries (400).
Min latency (ns)                : 7250000
Max latency (ns)                : 9500000
Mean latency (ns)               : 7625000
50.00 percentile latency (ns)   : 7500000
90.00 percentile latency (ns)   : 8000000
99.00 percentile latency (ns)   : 8500000
Min First Token latency (ns)    : 2000000
target_latency (ns): 0
min_duration (ms): 3000
"""
BENCHNCNN = """loop_count = 8
num_threads = 2
               small  min =    7.25  max =    9.50  avg =    7.50
               large  min =   40.10  max =   41.70  avg =   40.50
"""
NCNN_LAYERS = """Convolution              stem                               1.25ms    |
ReLU                     act                                0.25ms    |
Convolution              head                               0.50ms    |
"""
NSYS_CSV = """Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name
75.0,1500000,30,50000.0,49000.0,48000,60000,900.0,"void ops::mix<float, (int)2>(float *, int)"
25.0,500000,10,50000.0,49500.0,49000,55000,700.0,scale
"""
NSYS_TABLE = """ Time (%)  Total Time (ns)  Num Calls  Avg (ns)      Name
    100.0        9,000,000         40  225,000.0  cudaLaunchKernel

 Time (%)  Total Time (ns)  Instances  Avg (ns)      Name
 --------  ---------------  ---------  --------  ---------------
     75.0        1,500,000         30  50,000.0  void ops::mix<float, (int)2>(float *, int)
     25.0          500,000         10  50,000.0  scale

"""
TORCH_TABLE = """------------  ----------  ---------  -----------  ---------  ------------  ----------
        Name  Self CPU %   Self CPU  CPU total %  CPU total  CPU time avg  # of Calls
------------  ----------  ---------  -----------  ---------  ------------  ----------
     predict       5.00%  400.000us      100.00%    8.000ms       2.000ms           4
aten::conv2d      70.00%    5.600ms       70.00%    5.600ms     700.000us           8
  aten::relu      20.00%    1.600ms       20.00%    1.600ms     400.000us           4
------------  ----------  ---------  -----------  ---------  ------------  ----------
Self CPU time total: 8.000ms
"""
INSPECTOR = """,event_block_name,event_name,raw,p50 (ms),is_delegated_op
0,Default,Method::init,[0.5],0.5,False
1,Execute,native_call_addmm.out,"[1.0, 1.25, 1.5]",1.25,False
2,Execute,OPERATOR_CALL,"[1.05, 1.3, 1.55]",1.3,False
3,Execute,Convolution #1,"[0.5, 0.5, 0.5]",0.5,True
4,Execute,DELEGATE_CALL,"[0.6, 0.6, 0.6]",0.6,False
5,Execute,Method::execute,"[1.75, 2.0, 2.25]",2.0,False
"""


def google_json(benchmarks, aggregates=True):
    """Each has its unit and the time of each repetition. A text in their place is an error."""
    rows = []
    for name, (unit, times) in benchmarks.items():
        common = {
            "name": name,
            "run_name": name,
            "run_type": "iteration",
            "iterations": 20,
            "time_unit": unit,
        }
        if isinstance(times, str):
            rows.append(common | {"real_time": 0, "error_occurred": True, "error_message": times})
            continue
        rows += [common | {"real_time": time, "cpu_time": time / 2} for time in times]
        for kind, value in {"mean": sum(times) / len(times), "cv": 0.03}.items() if aggregates else ():
            stated = {"name": f"{name}_{kind}", "run_type": "aggregate", "aggregate_name": kind}
            rows.append(common | stated | {"real_time": value})
    return json.dumps({"context": {"num_cpus": 2}, "benchmarks": rows}, indent=1)


GOOGLE_JSON = google_json({"small": ("ms", [7.25, 7.5, 9.5]), "large": ("us", [40100, 40500, 41700])})
GOOGLE_CSV = """name,iterations,real_time,cpu_time,time_unit,label,error_occurred,error_message
"small",20,7.5,3.1,ms,,,
"large",20,40500,20100,us,,,
"""
GOOGLE_TABLE = """Benchmark              Time             CPU   Iterations
---------------------------------------------------------
small               7.25 ms         3.10 ms           20
small               7.50 ms         3.10 ms           20
small               9.50 ms         3.10 ms           20
small_mean          8.08 ms         3.10 ms            3
small_cv            15.3 %          0.00 %             3
large              40500 us        20100 us           20 items_per_second=24.7/s
"""
PYTEST_JSON = json.dumps(
    {
        "machine_info": {},
        "benchmarks": [
            {
                "name": name,
                "fullname": f"test_net.py::{name}",
                "stats": dict(zip(("min", "median", "max"), data, strict=True))
                | {"mean": sum(data) / 3, "rounds": 3, "iterations": 4, "data": data},
            }
            for name, data in (("small", [0.00725, 0.0075, 0.0095]), ("large", [0.0401, 0.0405, 0.0417]))
        ],
    }
)
PYTEST_TABLE = """---------------- benchmark 'a': 1 tests ----------------
Name (time in us)           Min               Max            Median        Outliers  Rounds
--------------------------------------------------------
small          7,250.0000 (1.0)  9,500.0000 (1.0)  7,500.0000 (1.0)             1;0      30
--------------------------------------------------------

---------------- benchmark 'b': 1 tests ----------------
Name (time in ms)      Min      Max   Median  Outliers  Rounds
--------------------------------------------------------
large              40.1000  41.7000  40.5000       0;0      12
--------------------------------------------------------
"""
LLAMA_TESTS = [
    {"n_threads": 2, "n_prompt": prompt, "n_gen": new, "avg_ns": sum(times) // 3, "samples_ns": times}
    for prompt, new, times in (
        (30, 0, [7_250_000, 7_500_000, 9_500_000]),
        (0, 81, [40_100_000, 40_500_000, 41_700_000]),
    )
]
LLAMA_JSON = json.dumps(LLAMA_TESTS, indent=2)
LLAMA_CSV = 'n_threads,n_prompt,n_gen,avg_ns,avg_ts\n"2","30","0","7500000","4000.0"\n'
LLAMA_CSV += '"2","0","81","40500000","2000.0"\n'
LLAMA_TABLE = """| model    | backend | fa |  test |             t/s |
| -------- | ------- | -: | ----: | --------------: |
| tiny F16 | CPU     |  1 |  pp30 | 4000.00 ± 21.50 |
| tiny F16 | CPU     |  1 |  tg81 |  2000.00 ± 9.25 |
"""


def with_figure(figure, texts):
    return {name: (text, figure) for name, text in texts.items()}


#: Each with its figure in ns. A suite's is that of its first benchmark, and its second takes 40.5 ms.
SUMMARIES = {
    "trtexec log": (TRTEXEC_LOG, 7_500_000),
    "trtexec 7 log": (TRTEXEC_7, 7_500_000),
    "benchmark_app log": (BENCHMARK_APP, 7_500_000),
    "benchmark_app report": (BENCHMARK_REPORT, 7_500_000),
    "perf_test": (PERF_TEST, 7_500_000),
    "old perf_test": (PERF_TEST_OLD, 7_625_000),
    "litert results": (LITERT_RESULTS, 7_500_000),
    "litert json": (LITERT_JSON, 7_500_000),
    "loadgen": (LOADGEN, 7_500_000),
}
SUITES = with_figure(
    7_500_000,
    {
        "benchncnn": BENCHNCNN,
        "google json": GOOGLE_JSON,
        "google csv": GOOGLE_CSV,
        "google table": GOOGLE_TABLE,
        "pytest json": PYTEST_JSON,
        "pytest table": PYTEST_TABLE,
        "llama json": LLAMA_JSON,
        "llama csv": LLAMA_CSV,
        "llama table": LLAMA_TABLE,
        "plain benchmarks": "model,median (ms),p99 (ms)\nsmall,7.5,9\nlarge,40.5,41\n",
    },
)
PROFILES = with_figure(
    2_000_000,
    {
        "trtexec layers": TRTEXEC_LAYERS,
        "trtexec 7 layers": TRTEXEC_7_LAYERS,
        "ncnn layers": NCNN_LAYERS,
        "nsys csv": NSYS_CSV,
        "nsys table": NSYS_TABLE,
        "torch table": TORCH_TABLE,
        "inspector": INSPECTOR,
        "plain operators": "module,time (ms)\nstem,1.25\nact,0.25\nhead,0.5\n",
    },
)
OUTPUTS = SUMMARIES | SUITES | PROFILES
