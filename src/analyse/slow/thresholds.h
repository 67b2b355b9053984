/* The numbers that bear on a slow verdict. docs/internals/method.md has the method. */
#pragma once

#define RS_THRESHOLD(name, value, unit, reason) static const double RS_##name = value;

// clang-format off
/* The account: what is work, and what is waiting. */
RS_THRESHOLD(QUEUED_NS,          50e3,  "ns",               "a kernel that waited only for its stream starts this soon after the one before")
RS_THRESHOLD(ORDINARY_GAP,       1.5,   "times",            "a gap this much longer than a rank's recent ones holds a wait")
RS_THRESHOLD(CALLS_PER_LAYER,    5,     "calls",            "if no bucket of gradients follows within so many, the last has gone out")
RS_THRESHOLD(OVERLAP_SIGMAS,     2.5,   "sigmas",           "the evidence that a call runs behind work; without it the call is taken to block")
RS_THRESHOLD(SAME_CALL,          0.25,  "of a stride",      "two calls that differ by more, from both start and end, are not the same call")
RS_THRESHOLD(PROMPT_SEND,        0.33,  "of a gap",         "a host's send that ends this soon after its receive is posted was waited for")
RS_THRESHOLD(BUFFERED_SENDS,     0.02,  "of the sends",     "if more end before their receives start, sends are buffered")
RS_THRESHOLD(VARYING_BATCHES,    0.125, "of the batches",   "a server's differ in size from the one before more often than this")
RS_THRESHOLD(LOAD_TOLERANCE,     1.25,  "times",            "work is only roughly proportional to the bytes received")
RS_THRESHOLD(MORE_BYTES,         0.02,  "of the usual",     "routing that is even over time brings no rank this much more")

/* Steps and warm-up. */
RS_THRESHOLD(USUAL_STEPS,        8,     "times",            "an operation that comes less often is logging or a checkpoint, if any comes more often")
RS_THRESHOLD(RARE_OPERATION,     0.25,  "of a rank's",      "one this rare, with as many others before it each time, comes once a step")
RS_THRESHOLD(EVEN_STEPS,         1.8,   "times",            "the longest step is within this of the shortest, and the parts of a step are not")
RS_THRESHOLD(ODD_STEPS,          0.004, "of the steps",     "so many at either extreme are accidents")
RS_THRESHOLD(NEARLY_AS_GOOD,     0.3,   "of the range",     "a period's multiples fit about as well as it does, and one of them best by chance")
RS_THRESHOLD(NEGLIGIBLE_MISFIT,  2e-3,  "squared log",      "periods that differ by less fit alike")
RS_THRESHOLD(MOST_MISFIT,        1,     "squared log",      "one wild step must not hide the pattern")
RS_THRESHOLD(CLEAR_PERIOD,       2.5,   "times",            "a period must explain this much more variation than it leaves")
RS_THRESHOLD(WARM_UP_STEPS,      3,     "steps",            "compiling and allocating last this long")
RS_THRESHOLD(WARM_UP_SHARE,      0.1,   "of the steps",     "a long job's warm-up can last this long")
RS_THRESHOLD(WARM_UP_LENGTH,     1.25,  "median steps",     "an early step this long is warm-up")

/* Enough evidence. */
RS_THRESHOLD(LEAST_STEPS,        3,     "steps",            "with fewer, nothing can be seen to recur or to be absent")
RS_THRESHOLD(LEAST_SYNCS,        10,    "for each rank",    "a job without steps needs so many to be healthy")
RS_THRESHOLD(FEW_STEPS,          6,     "steps",            "so few say little of how much the ranks vary")
RS_THRESHOLD(MANY_STEPS,         12,    "steps",            "it takes so many to tell how the ranks vary together")
RS_THRESHOLD(MANY_PEERS,         12,    "ranks",            "so many show by themselves how much sound ranks differ")
RS_THRESHOLD(MANY_GAPS,          12,    "gaps",             "fewer do not show that a rank is slower throughout")
RS_THRESHOLD(MANY_BATCHES,       32,    "batches",          "fewer give too rough a measure of a server's speed")
RS_THRESHOLD(LEAST_SEEN,         0.75,  "of the ranks",     "with fewer seen, the replay lacks ranks that may be slower still")
RS_THRESHOLD(LEAST_LOSS_NS,      50e6,  "ns",               "a scheduler alone can lose this much, unless it is lost step after step")
RS_THRESHOLD(LEAST_NAMING_NS,    1e7,   "ns",               "one turn of the scheduler can cost this much, however short the trace")

/* Chance. */
RS_THRESHOLD(NAMING_SIGMAS,      1.8,   "sigmas",           "a culprit exceeds the worst that chance gives among so many ranks by this much")
RS_THRESHOLD(LESSER_SIGMAS,      2,     "sigmas",           "a second culprit needs this much more, since looking again is another try")
RS_THRESHOLD(BRIEF_SIGMAS,       2,     "times",            "so many more sigmas are clear of noise's tail, which a few steps hide")
RS_THRESHOLD(NATURAL_SPREAD,     0.02,  "of the time",      "lasting differences between sound ranks have at most this deviation")
RS_THRESHOLD(CLEAR_OF_NATURE,    1.25,  "times",            "a culprit exceeds the worst that lasting differences give by this much")
RS_THRESHOLD(RECURRING_SHARE,    0.25,  "of a charge",      "this much must remain without its worst step, or it is one stall")
RS_THRESHOLD(RIVAL_SHARE,        0.6,   "of the worst",     "ranks or stages this close hide one another, and are judged together")
RS_THRESHOLD(BYSTANDER_SHARE,    0.25,  "of the worst",     "what has less than this is no part of the same fault")
RS_THRESHOLD(BEHIND_SHARE,       0.25,  "of the mean",      "a rank with this much of its charge in a step was behind in it")
RS_THRESHOLD(TAKING_TURNS,       0.6,   "of the loss",      "if the worst rank explains less, the ranks take turns")
RS_THRESHOLD(EARLY_SHARE,        0.1,   "of its lateness",  "a rank that is early by this much at other times takes turns")
RS_THRESHOLD(LEAST_EARLY,        0.2,   "of a usual delay", "being early by less is jitter")
RS_THRESHOLD(NEARLY_ALL,         0.85,  "of a loss",        "a narrower stretch that keeps this much dates it better")

/* What a loss must cost. */
RS_THRESHOLD(NAMING_MARGIN,      1.33,  "times --min-loss", "GPUs differ by nature, so a rank just over the limit is only a suspect")
RS_THRESHOLD(EXCESS_MARGIN,      1.5,   "times --min-loss", "a rank just over the limit is named if it loses this much itself")
RS_THRESHOLD(LEAST_PASSED_ON,    0.6,   "times --min-loss", "jitter absorbs the rest of what a slower rank loses")
RS_THRESHOLD(DOUBT_MARGIN,       2.5,   "times --min-loss", "a loss this large rules out healthy even if chance could explain it")
RS_THRESHOLD(ABSORBED_MARGIN,    3.3,   "times --min-loss", "an excess this large rules out healthy even if the replay finds no cost")
RS_THRESHOLD(HIDDEN_FROM_CHARGE, 3,     "times",            "overlap can make a charge this much smaller than the loss")
RS_THRESHOLD(LASTING_STEPS,      8,     "steps",            "a loss that has gone on so long is weighed against the time since its onset")

/* A late rank's gaps. */
RS_THRESHOLD(STEADY_SHARE,       0.03,  "of each gap",      "with this excess in three gaps of four, it is slower throughout, as a GPU is")
RS_THRESHOLD(SLOWER_GPU,         0.035, "of most gaps",     "sound GPUs do not differ by this much")
RS_THRESHOLD(FAR_SLOWER_GPU,     0.1,   "of most gaps",     "this much is evidence by itself, however little the rank is awaited")
RS_THRESHOLD(MISREAD_SHARE,      0.15,  "of a gap",         "where its excess is this far from the expected, overlap was read differently")
RS_THRESHOLD(LATE_LAUNCHES,      0.6,   "of its excess",    "with this much before calls that peers launch at once, it is only a suspect")
RS_THRESHOLD(LEAST_FOUND,        0.125, "of its charge",    "if its gaps show less, the replay has missed what the rank loses")
RS_THRESHOLD(CLEAR_PLACE,        2,     "times",            "the device is named if it has this much more of the excess than the host")
RS_THRESHOLD(HOST_ALONE,         0.15,  "of the host's",    "a slow host adds less than this to the time after its enqueues")
RS_THRESHOLD(SLOWER_LOADER,      2,     "times",            "a loader this much slower than its peers, time after time, shows who is late")
RS_THRESHOLD(SLOWER_REPLICA,     1.15,  "times",            "a server's replicas keep this close, allowing for the sizes of their batches")

/* The price. */
RS_THRESHOLD(EVEN_LOSS,          0.5,   "of its mean",      "a loss is steady if three steps of four have this much")
RS_THRESHOLD(PACE_SIGMAS,        2,     "sigmas",           "a price may differ by this much from how much longer the steps became")
RS_THRESHOLD(SETS_PACE,          0.1,   "of its excess",    "a rank that waits less than this sets the pace, whatever the replay says")
RS_THRESHOLD(MOST_LOSS,          0.999, "of the time",      "no cause accounts for all of it, so such a price gives no slowdown")
RS_THRESHOLD(GRAPH_STEPS,        4,     "steps",            "fewer leave the replay nothing between its two ends")
RS_THRESHOLD(UNEVEN_STEPS,       1.1,   "times",            "steps that differ by this much are a poor sample of the rest")
RS_THRESHOLD(UNEVEN_GRAPH_STEPS, 16,    "steps",            "so many uneven ones are a fair sample")
RS_THRESHOLD(COSTLIER,           1.25,  "times",            "a later graph replaces the kept one if it loses this much more of its time")
RS_THRESHOLD(COSTLIER_BY,        0.02,  "of the time",      "smaller differences between graphs are jitter")

/* Pauses, uneven work and stages. */
RS_THRESHOLD(PAUSE_SIGMAS,       5,     "sigmas",           "a delay this far outside a step's jitter is a pause")
RS_THRESHOLD(LONE_PAUSE,         0.4,   "of a step",        "the pause of a rank without peers is this long, since its work shifts between steps")
RS_THRESHOLD(LEAST_PAUSES,       3,     "pauses",           "fewer are accidents, which every job has")
RS_THRESHOLD(MOST_JITTER,        0.04,  "of a step",        "hardware does not vary more from step to step, so the work does")
RS_THRESHOLD(LEAST_VARIATION,    0.25,  "times --min-loss", "work that varies by less cannot cost --min-loss, even in the largest job")
RS_THRESHOLD(SHARED_VARIATION,   0.6,   "correlation",      "ranks that work on one batch vary together, and separate GPUs do not")
RS_THRESHOLD(MOSTLY_SENDING,     0.8,   "of its excess",    "a stage with this much within a host's sends waits for them, and is not heavy")
RS_THRESHOLD(ORDINARY_SENDS,     0.6,   "of its work",      "a sound network never keeps a stage in its sends for longer")

/* Transfers. */
RS_THRESHOLD(SLOWER_THAN_PAST,   1.06,  "times",            "a sound transfer keeps this close to its own past")
RS_THRESHOLD(SLOWER_THAN_LIKE,   1.15,  "times",            "a sound transfer keeps this close to comparable ones, whose paths differ")
RS_THRESHOLD(SLOWER_ON_HOST,     3,     "times",            "transfers that a CPU carries out vary this much with its load")
RS_THRESHOLD(TRANSFER_SIGMAS,    5,     "sigmas",           "there are many transfers, and each is a chance to be wrong")
RS_THRESHOLD(SOUND_TRANSFERS,    0.2,   "of the tracks",    "at least this many of the transfers between hosts are taken to be sound")
RS_THRESHOLD(SLOWER_THAN_SOUND,  1.75,  "times",            "if the median transfer is this much slower than the sound ones, it is not usual")
RS_THRESHOLD(SHARE_OF_RISE,      0.15,  "of the worst",     "a track that slowed by less is no part of the same fault")
RS_THRESHOLD(MOST_TRANSFER,      0.25,  "of the time",      "a job that is blocked this long in slow transfers has not earned healthy")
RS_THRESHOLD(LEAST_BANDWIDTH,    2,     "GB/s",             "the slowest network that GPUs are given, of 25 Gb/s, carries more")
RS_THRESHOLD(LARGE_TRANSFER,     16e6,  "bytes",            "smaller transfers are slow for their latency")
// clang-format on
