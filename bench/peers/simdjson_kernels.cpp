// simdjson's fastest way to the same answer: the count and time of a trace's NCCL kernels, by its on-demand parser.
#include <simdjson.h>

#include <cstdio>
#include <string_view>

int main(int count, char **arguments)
{
    if (count != 2) {
        std::printf("%d.%d.%d\n", simdjson::SIMDJSON_VERSION_MAJOR, simdjson::SIMDJSON_VERSION_MINOR,
                    simdjson::SIMDJSON_VERSION_REVISION);
        return 0;
    }
    simdjson::padded_string text = simdjson::padded_string::load(arguments[1]);
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document trace = parser.iterate(text);
    long kernels = 0;
    double microseconds = 0;
    for (simdjson::ondemand::object event : trace["traceEvents"]) {
        std::string_view category;
        if (event.find_field("cat").get(category) == simdjson::SUCCESS && category == "kernel" &&
            std::string_view(event.find_field("name")).substr(0, 4) == "nccl") {
            kernels++;
            microseconds += double(event.find_field("dur"));
        }
    }
    std::printf("%ld %.3f\n", kernels, microseconds);
}
