#include "base/units.h"

#include <cmath>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::inline base {

std::string percent(double ratio) {
  if (ratio > 0.0005 && ratio < 0.005) return "<1%";
  return sprint("{:.0f}%", ratio * 100);
}

std::string human_bytes(double bytes) {
  return bytes >= kGiB ? sprint("{:.1f} GiB", bytes / kGiB) : sprint("{:.0f} MiB", bytes / kMiB);
}

std::string human_bytes_of(double part, double whole) {
  if (part < kGiB || whole < kGiB) return sprint("{} of {}", human_bytes(part), human_bytes(whole));
  return sprint("{:.1f} of {}", part / kGiB, human_bytes(whole));
}

std::string human_rate(double bytes_per_second) {
  if (bytes_per_second >= 1e9) return human_number(bytes_per_second / 1e9) + " GB/s";
  return human_number(bytes_per_second / 1e6) + " MB/s";
}

std::string human_duration(double seconds) {
  if (seconds > 0 && seconds < 0.095) return sprint("{:.0f} ms", seconds * 1000);
  if (seconds < 119.5) return human_number(seconds) + " s";
  if (seconds < 2 * 3600) return human_number(seconds / 60) + " min";
  if (seconds < 2 * 86400) return human_number(seconds / 3600) + " h";
  return counted(seconds / 86400, "day");
}

std::string human_number(double value) {
  const double tenths = std::round(value * 10) / 10;
  return std::abs(value) >= 10 || tenths == std::round(value) ? sprint("{:.0f}", value) : sprint("{:.1f}", tenths);
}

std::string human_energy(double kilowatt_hours) {
  return kilowatt_hours >= 100 ? sprint("{:.0f} kWh", kilowatt_hours) : sprint("{:.3g} kWh", kilowatt_hours);
}

std::string megahertz(double hertz) { return sprint("{:.0f} MHz", hertz / 1e6); }

std::string counted(double count, std::string_view noun) {
  const std::string number = human_number(count);
  return sprint("{} {}{}", number, noun, number == "1" ? "" : noun.ends_with('s') ? "es" : "s");
}

std::string listed(std::vector<std::string> items) {
  if (items.size() < 2) return join(items, "");
  const std::string last = std::move(items.back());
  items.pop_back();
  return join(items, ", ") + " and " + last;
}

}  // namespace gpuwhy::inline base
