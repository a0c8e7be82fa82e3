#pragma once

#include <string>
#include <string_view>
#include <vector>

// Quantities as people read them.
namespace gpuwhy::inline base {

inline constexpr double kKiB = 1024;
inline constexpr double kMiB = 1024 * kKiB;
inline constexpr double kGiB = 1024 * kMiB;

std::string percent(double ratio);                         // "32%", "<1%"
std::string human_bytes(double bytes);                     // "18.2 GiB"
std::string human_bytes_of(double part, double whole);     // "18.2 of 79.6 GiB"
std::string human_rate(double bytes_per_second);           // "1.2 GB/s"
std::string human_duration(double seconds);                // "0.3 s", "12 min", "3.4 h"
std::string human_number(double value);                    // "2", "1.5", "130"
std::string human_energy(double kilowatt_hours);           // "0.42 kWh"
std::string megahertz(double hertz);                       // "1980 MHz"
std::string counted(double count, std::string_view noun);  // "1 core", "1.5 cores"
std::string listed(std::vector<std::string> items);        // "a, b and c"

}  // namespace gpuwhy::inline base
