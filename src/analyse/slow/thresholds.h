/* Every number that bears on a slow verdict. docs/internals/method.md has the method. */
#pragma once

/* Name, value, unit and reason. */
// clang-format off
#define RS_THRESHOLDS(X) \
    X(QUEUED_NS,          50e3, "ns",                "a kernel that waited only for its stream starts this soon after the one before") \
    X(ORDINARY_GAP,       1.5,  "times",             "a gap this much longer than a rank's recent ones holds a wait") \
    X(CALLS_PER_LAYER,    5,    "calls",             "if no bucket of gradients follows within so many, the last has gone out") \
    X(OVERLAP_SIGMAS,     2.5,  "sigmas",            "the evidence that a call runs behind work; without it the call is taken to block") \
    X(LOAD_TOLERANCE,     1.25, "times",             "work is only roughly proportional to the bytes received") \
    X(MORE_BYTES,         0.05, "of the usual",      "routing that is even over time brings no rank this much more") \
    X(WARM_UP_STEPS,      3,    "steps",             "compiling and allocating last this long") \
    X(WARM_UP_SHARE,      0.1,  "of the steps",      "or this much of a longer trace") \
    X(WARM_UP_LENGTH,     1.25, "median steps",      "an early step this long is warm-up") \
    X(LEAST_STEPS,        3,    "steps",             "with fewer, nothing can be seen to recur or to be absent") \
    X(LEAST_SYNCS,        10,   "for each rank",     "the same, for a job without steps") \
    X(FEW_STEPS,          6,    "steps",             "so few say little of how much the ranks vary") \
    X(MANY_STEPS,         12,   "steps",             "it takes so many to tell how the ranks vary together") \
    X(MANY_PEERS,         12,   "ranks",             "so many show by themselves how much sound ranks differ") \
    X(MANY_BATCHES,       32,   "batches",           "fewer give too rough a measure of a server's speed") \
    X(LEAST_LOSS_NS,      50e6, "ns",                "a scheduler alone can lose this much, unless it is lost step after step") \
    X(LEAST_NAMING_NS,    1e7,  "ns",                "one turn of the scheduler can cost this much, however short the trace") \
    X(NAMING_MARGIN,      1.33, "times --min-loss",  "GPUs differ by nature, so a rank just over the limit is only a suspect") \
    X(EXCESS_MARGIN,      1.5,  "times --min-loss",  "unless its own excess is this large, of which its peers' slack absorbs some") \
    X(DOUBT_MARGIN,       2.5,  "times --min-loss",  "a loss this large rules out healthy even if chance could explain it") \
    X(ABSORBED_MARGIN,    3.3,  "times --min-loss",  "and so does an excess this large, even if the replay finds that it costs nothing") \
    X(LEAST_PASSED_ON,    0.6,  "times --min-loss",  "a rank that is slower throughout is named if it loses --min-loss itself, and the job this much") \
    X(HIDDEN_FROM_CHARGE, 3,    "times",             "overlap can make a charge this much smaller than the loss, so such a rank is still priced") \
    X(NAMING_SIGMAS,      1.8,  "sigmas",            "by which a culprit exceeds the worst that chance gives among so many ranks") \
    X(LESSER_SIGMAS,      2,    "sigmas",            "more for a rank that is charged far less than the worst, since looking again is another try") \
    X(BRIEF_SIGMAS,       2,    "times",             "as many for a slight loss in a few steps, whose noise has a longer tail than they show") \
    X(RECURRING_SHARE,    0.25, "of a charge",       "must remain without its worst block, or it is one stall") \
    X(NATURAL_SPREAD,     0.02, "of the time",       "the most that lasting differences between sound ranks can excuse, as a deviation") \
    X(CLEAR_OF_NATURE,    1.25, "times",             "a culprit exceeds the worst that those differences give by this much") \
    X(RIVAL_SHARE,        0.6,  "of the worst",      "ranks or stages this close hide one another, and are judged together") \
    X(BYSTANDER_SHARE,    0.25, "of the worst",      "ranks charged less than this show what chance does") \
    X(BEHIND_SHARE,       0.25, "of its mean charge", "a rank that is charged more in a step was behind in it") \
    X(NEARLY_ALL,         0.85, "of a loss",         "a narrower stretch that keeps this much dates it better") \
    X(TAKING_TURNS,       0.6,  "of the loss",       "if the worst rank explains less, the ranks take turns") \
    X(EARLY_SHARE,        0.1,  "of its lateness",   "and so they do if it is early by this much at other times") \
    X(LEAST_EARLY,        0.2,  "of a usual delay",  "being early by less is jitter") \
    X(STEADY_SHARE,       0.03, "of each gap",       "a rank with this excess in three gaps of four is slower throughout, as a GPU is") \
    X(SLOWER_GPU,         0.035, "of its gaps",       "sound GPUs do not differ by this much") \
    X(FAR_SLOWER_GPU,     0.1,  "of its gaps",       "and this much is evidence by itself, however little the rank is awaited") \
    X(MANY_GAPS,          12,   "gaps",              "fewer do not show that a rank is slower throughout") \
    X(MOST_LOSS,          0.999, "of the time",      "no cause accounts for all of it, so a price that reaches this gives no slowdown") \
    X(LASTING_STEPS,      8,    "steps",             "a loss that goes on is weighed against the time since its onset once it has lasted so long") \
    X(EVEN_LOSS,          0.5,  "of its mean",       "a loss is steady if three steps of four have this much") \
    X(PACE_SIGMAS,        2,    "sigmas",            "by which a price may differ from how much longer the steps became") \
    X(MISREAD_SHARE,      0.15, "of a gap",          "and where its excess differs by this much, overlap was read differently") \
    X(LATE_LAUNCHES,      0.6,  "of its excess",     "with this much before calls that its peers launch at once, it is only a suspect") \
    X(LEAST_FOUND,        0.125, "of its charge",     "if its gaps show less, the replay has missed what the rank loses") \
    X(SETS_PACE,          0.1,  "of its excess",     "a rank that waits less than this sets the pace, whatever the replay says") \
    X(LEAST_SEEN,         0.75, "of the ranks",      "with fewer seen, the replay lacks ranks that may be slower still") \
    X(CLEAR_PLACE,        2,    "times",             "the device is named if it has this much more of the excess than the host") \
    X(HOST_ALONE,         0.15, "of the host's",     "a slow host adds less than this to the time after its enqueues") \
    X(SLOWER_REPLICA,     1.15, "times",             "a server's replicas keep this close, once the sizes of their batches are allowed for") \
    X(SLOWER_LOADER,      2,    "times",             "a data loader this much slower than its peers, time after time, is evidence of who") \
    X(PAUSE_SIGMAS,       5,    "sigmas",            "a delay this far outside a step's jitter is a pause") \
    X(LONE_PAUSE,         0.4,  "of a step",         "for a rank without peers, whose work also moves between steps") \
    X(LEAST_PAUSES,       3,    "pauses",            "fewer are accidents, which every job has") \
    X(MOSTLY_SENDING,     0.8,  "of its excess",     "a stage with this much within a host's sends waits for them, and is not heavy") \
    X(ORDINARY_SENDS,     0.6,  "of a stage's work", "unless it is more than this, which a sound network does not take") \
    X(MOST_JITTER,        0.04, "of a step",         "hardware does not vary more from step to step, so the work does") \
    X(LEAST_VARIATION,    0.25, "times --min-loss",  "work that varies by less cannot cost --min-loss, even in the largest job") \
    X(SHARED_VARIATION,   0.6,  "correlation",       "ranks that work on one batch vary together, and separate GPUs do not") \
    X(SLOWER_THAN_PAST,   1.06, "times",             "a sound transfer keeps this close to its own past") \
    X(SLOWER_THAN_LIKE,   1.15, "times",             "and this close to transfers like it, whose paths differ") \
    X(SOUND_TRANSFERS,    0.2,  "of its like",       "at least this many of the transfers between hosts are taken to be sound") \
    X(SLOWER_THAN_SOUND,  1.75, "times",             "if the median transfer is this much slower than those, it is not the usual one") \
    X(SLOWER_ON_HOST,     3,    "times",             "replaces both for transfers that a CPU carries out, which vary with its load") \
    X(MOST_TRANSFER,      0.25, "of the time",       "a job that is blocked this long in slow transfers has not earned healthy") \
    X(LEAST_BANDWIDTH,    2,    "GB/s",              "the slowest network that GPUs are given, of 25 Gb/s, carries more") \
    X(LARGE_TRANSFER,     16e6, "bytes",             "smaller transfers are slow for their latency") \
    X(TRANSFER_SIGMAS,    5,    "sigmas",            "there are many transfers, and each is a chance to be wrong")
// clang-format on

#define RS_DECLARE_THRESHOLD(name, value, unit, reason) static const double RS_##name = value;
RS_THRESHOLDS(RS_DECLARE_THRESHOLD)
