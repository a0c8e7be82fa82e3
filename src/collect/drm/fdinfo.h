#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

// What a DRM driver says of one client in /proc/PID/fdinfo/FD.
namespace gpuwhy::collect::drm {

enum class Engine : uint8_t { Render, Compute, Copy, Video, Encoder, Decoder, Count };

// A number for each class of engine; absent where the driver gives none.
class PerEngine {
 public:
  std::optional<double>& operator[](Engine engine) { return values_[static_cast<size_t>(engine)]; }
  const std::optional<double>& operator[](Engine engine) const { return values_[static_cast<size_t>(engine)]; }
  void add(Engine engine, double amount) { (*this)[engine] = (*this)[engine].value_or(0) + amount; }
  void add(const PerEngine& other);

 private:
  std::array<std::optional<double>, static_cast<size_t>(Engine::Count)> values_;
};

// From how many engines of each class were busy on average, to the share of time in which any kernel ran. One compute
// engine of four can fill the GPU, so their number does not divide it.
std::optional<double> utilization_of(const PerEngine& busy);

struct EngineCounter {
  uint64_t busy = 0;              // in nanoseconds, or in the cycles of `clock`
  std::optional<uint64_t> clock;  // xe's count of all cycles
  double capacity = 1;            // engines in the class
};

struct Fdinfo {
  std::string pci_address;
  std::string client_id;
  std::map<Engine, EngineCounter> engines;
  std::optional<double> device_bytes;
  std::optional<double> system_bytes;
};

// Nothing if it is not a DRM client's, or comes from a kernel too old to tell clients apart.
std::optional<Fdinfo> parse_fdinfo(std::string_view text);

// By any driver's name for it.
std::optional<Engine> engine_named(std::string_view name);

}  // namespace gpuwhy::collect::drm
