// Every option, once: its field in Options, its flag and variable, its help, and whether a rerun repeats it.
// OPTION(type, field, name, name of the value or "" for a switch, default, OptionUse, help, parser of `value`)

OPTION(std::string, output, "output", "DIR", "cudawatch-report", output,
       "Folder for the journals and the report", parse_path(value))
OPTION(LogLevel, log_level, "log-level", "debug|info|warning|error|off", "warning", output,
       "What to print while the program runs; info adds warnings and notes as they are found",
       LogLevel(parse_choice(value, {"debug", "info", "warning", "error", "off"})))
OPTION(std::string, scope, "scope", "NAME", "", output,
       "A name for what is run, such as a test's, to show in each finding", std::string(value))
OPTION(double, capacity_warn, "capacity-warn", "PERCENT", "90", watch,
       "Warn when the device is this full", parse_percent(value))
OPTION(std::optional<Dim3>, max_grid, "max-grid", "X,Y,Z", "", watch,
       "Also report launches too large for another card; they still run", parse_dimensions(value))
OPTION(std::optional<uint64_t>, memory_limit, "memory-limit", "SIZE", "", watch,
       "Act as a card with this much for the program's allocations", parse_limit(value))
OPTION(Blame, blame, "blame", "marks|sparse|sync|dump|off", "marks", watch,
       "How to find the kernel that faulted: progress marks, fewer of them, a wait after each launch, or a GPU core dump",
       Blame(parse_choice(value, {"marks", "sync", "dump", "off", "sparse"})))
OPTION(bool, cupti, "cupti", "on|off", "on", watch,
       "Subscribe to CUPTI, which sees the calls that the wrappers do not", parse_switch(value))
OPTION(bool, pools, "pools", "on|off", "on", watch,
       "Follow the tensors and arrays inside frameworks' pools", parse_switch(value))
OPTION(uint64_t, hang_after_ns, "hang-after", "TIME", "60s", watch,
       "How long a stream may make no progress before it is reported", parse_duration(value))
OPTION(OnHang, on_hang, "on-hang", "report|kill", "report", watch,
       "Whether to end the program once a hang is stored", OnHang(parse_choice(value, {"report", "kill"})))
OPTION(Guard, guard, "guard", "after|before|off", "off", watch,
       "Place each device buffer against an unmapped page", Guard(parse_choice(value, {"off", "after", "before"})))
OPTION(uint64_t, guard_align, "guard-align", "N", "16", watch,
       "The least alignment of a guarded buffer, in bytes", parse_alignment(value))
OPTION(bool, poison, "poison", "", "off", watch,
       "Fill new device memory with a NaN pattern", parse_switch(value))
OPTION(bool, check_nan, "check-nan", "", "off", watch,
       "Name the first kernel or PyTorch op that produces a NaN or an infinity", parse_switch(value))
OPTION(std::vector<std::string>, nan_kernels, "nan-kernels", "LIST", "", watch,
       "Check only kernels whose name holds one of these; * matches anything, and !NAME leaves kernels out",
       parse_list(value))
OPTION(ElementTypes, nan_types, "nan-types", "KERNEL=TYPE,...", "", watch,
       "Element types of an extern \"C\" kernel's arguments (f16, bf16, f32, f64 or -), with ; between kernels",
       parse_element_types(value))
OPTION(bool, check_races, "check-races", "", "off", watch,
       "Find uses of the same memory, on two streams or by the host, that no wait orders", parse_switch(value))
OPTION(bool, rerun, "rerun", "", "off", output,
       "If a stronger check can settle a finding, run the program again with it, at most twice", parse_switch(value))
OPTION(FailOn, fail_on, "fail-on", "LIST", "error", judge,
       "Severities and rules that are violations", parse_fail_on(value))
OPTION(std::optional<int>, error_exitcode, "error-exitcode", "N", "", output,
       "Exit status on a violation; 1 for `run`, unset for the bare library",
       static_cast<int>(parse_integer(value, 0, 255)))
OPTION(std::optional<uint64_t>, max_peak, "max-peak", "SIZE", "", judge,
       "Budget for peak device memory", parse_size(value))
OPTION(std::optional<uint64_t>, max_leak, "max-leak", "SIZE", "", judge,
       "Budget for leaked memory", parse_size(value))
OPTION(std::string, baseline, "baseline", "FILE", "", judge,
       "An earlier JSON report, whose findings pass", parse_path(value))
OPTION(double, baseline_tolerance, "baseline-tolerance", "PERCENT", "5", judge,
       "How far the peak may rise above the baseline's", parse_percent(value))
OPTION(std::string, suppressions, "suppressions", "FILE", "", judge,
       "A file of rule:pattern lines", parse_path(value))
OPTION(bool, allow_no_cuda, "allow-no-cuda", "", "off", judge,
       "Pass even if no CUDA process was watched", parse_switch(value))
