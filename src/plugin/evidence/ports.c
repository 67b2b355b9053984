/* Reads the state and the error counters of the host's RDMA ports: InfiniBand, RoCE and EFA. */
#include "plugin/evidence/meter.h"
#include "plugin/evidence/sampler.h"
#include "plugin/evidence/system_file.h"
#include "plugin/host/process.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_PORTS 64
#define MOST_PORTS_OF_A_DEVICE 4
/* The file says "4: ACTIVE". */
#define STATE_ACTIVE 4
#define MBPS_IN_GBPS 1000

/* A metric is the sum of those of its files that the port has. They lie together here. */
static const struct counter {
    enum rs_metric metric;
    const char *file;
} counters[] = {
    {RS_METRIC_port_link_downs, "counters/link_downed"},
    {RS_METRIC_port_link_errors, "counters/symbol_error"},
    {RS_METRIC_port_link_errors, "counters/link_error_recovery"},
    {RS_METRIC_port_link_errors, "counters/port_rcv_errors"},
    {RS_METRIC_port_drops, "counters/port_xmit_discards"},
    {RS_METRIC_port_drops, "hw_counters/rx_drops"},
    {RS_METRIC_port_retransmissions, "hw_counters/packet_seq_err"},
    {RS_METRIC_port_retransmissions, "hw_counters/out_of_sequence"},
    {RS_METRIC_port_retransmissions, "hw_counters/retrans_pkts"},
    {RS_METRIC_port_timeouts, "hw_counters/local_ack_timeout_err"},
    {RS_METRIC_port_timeouts, "hw_counters/retrans_timeout_events"},
    {RS_METRIC_port_timeouts, "hw_counters/unresponsive_remote_events"},
};

struct port {
    char folder[PATH_MAX];
    char name[NAME_MAX + 16];
    bool has_been_up;
    /* These are never tried again, since on a restricted mlx5 function each failure is logged by the kernel. */
    bool has_failed[RS_COUNT_OF(counters)];
    struct rs_meter meter;
};

struct ports {
    struct port *items[MOST_PORTS];
    size_t count;
};

static void add_ports_of(struct ports *ports, const char *devices, const char *device)
{
    for (int number = 1; number <= MOST_PORTS_OF_A_DEVICE && ports->count < MOST_PORTS; number++) {
        struct port *port = calloc(1, sizeof *port);
        if (port == NULL || !rs_system_path(port->folder, "%s/%s/ports/%d", devices, device, number) ||
            rs_system_is_gone(port->folder)) {
            free(port);
            return;
        }
        snprintf(port->name, sizeof port->name, "%s:%d", device, number);
        port->meter.part = port->name;
        ports->items[ports->count++] = port;
    }
}

static void find_ports(struct ports *ports)
{
    char devices[PATH_MAX];
    DIR *list =
        rs_system_path(devices, "%s/class/infiniband", rs_this_process.settings.sysfs) ? opendir(devices) : NULL;
    if (list == NULL) {
        return;
    }
    for (const struct dirent *entry = NULL; (entry = readdir(list)) != NULL;) {
        add_ports_of(ports, devices, entry->d_name);
    }
    closedir(list);
}

static void read_counters(struct port *port)
{
    int64_t total = RS_UNKNOWN;
    for (size_t i = 0; i < RS_COUNT_OF(counters); i++) {
        int64_t count = port->has_failed[i] ? RS_UNKNOWN : rs_system_number_in(port->folder, counters[i].file, "");
        port->has_failed[i] = count < 0;
        total = count >= 0 ? RS_MAX(total, 0) + count : total;
        if (i + 1 == RS_COUNT_OF(counters) || counters[i + 1].metric != counters[i].metric) {
            rs_meter_note(&port->meter, counters[i].metric, total);
            total = RS_UNKNOWN;
        }
    }
}

/* Many hosts have ports with no cable, which are no fault. */
static void read_port(struct port *port)
{
    int64_t state = rs_system_number_in(port->folder, "state", "");
    bool is_up = state >= STATE_ACTIVE;
    port->has_been_up |= is_up;
    if (port->has_been_up && (state >= 0 || rs_system_is_gone(port->folder))) {
        rs_meter_note(&port->meter, RS_METRIC_port_up, is_up);
    }
    if (is_up) {
        int64_t gbps = rs_system_number_in(port->folder, "rate", "");
        rs_meter_note(&port->meter, RS_METRIC_port_rate_mbps, RS_MIN(gbps, INT32_MAX) * MBPS_IN_GBPS);
    }
    if (port->has_been_up && state >= 0) {
        read_counters(port);
    }
}

void *rs_sample_ports(void *argument)
{
    struct ports ports = {0};
    find_ports(&ports);
    while (ports.count > 0) {
        for (size_t i = 0; i < ports.count; i++) {
            read_port(ports.items[i]);
        }
        rs_sampler_pause(argument, RS_READ_DEVICES_EVERY_NS, RS_SHARE_OF_PORTS);
    }
    return NULL;
}
