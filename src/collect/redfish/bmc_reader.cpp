#include "collect/redfish/bmc_reader.h"

#include "base/text.h"

namespace gpuwhy::collect::redfish {
namespace {

constexpr Duration kLongestWait = 45s;

// By UUID or serial, and only if that fits one GPU alone. The BMC's numbers are slots, in an order of their own.
std::string gpu_in_sample(const Entity& sensor, const Sample& sample) {
  const auto only_gpu_with = [&](std::string_view wanted, auto fact_of) {
    std::vector<std::string> ids;
    for (const Observation& gpu : sample.observations) {
      if (gpu.entity->kind == EntityKind::Gpu && lowercase(fact_of(*gpu.entity)) == lowercase(wanted))
        ids.push_back(gpu.entity->id);
    }
    const bool is_a_placeholder = wanted.find_first_of("123456789") == std::string_view::npos;
    return ids.size() == 1 && !is_a_placeholder ? ids.front() : "";
  };
  const std::string by_uuid =
      only_gpu_with(sensor.detail("uuid"), [](const Entity& gpu) { return replaced(gpu.uuid, "GPU-", ""); });
  return !by_uuid.empty()
             ? by_uuid
             : only_gpu_with(sensor.detail("serial"), [](const Entity& gpu) { return gpu.detail("serial"); });
}

}  // namespace

BmcReader::BmcReader(const BmcOptions& options, Access access, std::string host, bool wait)
    : host_(std::move(host)),
      warning_(access.warning),
      wait_until_(wait ? os::uptime() + kLongestWait : 0s),
      poller_(options, std::move(access)) {}

void BmcReader::read(Sample& sample) {
  read_once_ = poller_.has_finished_a_round();
  if (!warning_.empty()) sample.note(std::exchange(warning_, {}));
  for (const std::string& note : poller_.take_notes()) {
    sample.note(note);
    last_note_ = note;
  }
  for (SensorPart& part : poller_.sensors()) {
    Entity entity = sensor_entity(host_, part.key, std::move(part.name), part.role);
    entity.details.insert(entity.details.end(), part.details.begin(), part.details.end());
    if (!part.details.empty()) entity.gpu = gpu_in_sample(entity, sample);
    Observation& sensor = sample.observe(share(std::move(entity)));
    for (const auto& [metric, value] : part.values) sensor.add(metric, value, sample.time);
    has_given_readings_ = true;
  }
}

bool BmcReader::settled() const { return read_once_ || os::uptime() >= wait_until_; }

std::string BmcReader::unfinished_note() const {
  if (read_once_) return "";
  return sprint("The BMC {} by the end.{}",
                has_given_readings_ ? "had given only some of its sensors" : "had not answered",
                wait_until_ > 0s ? "" : " 'gpuwhy status --sensors' waits for it.");
}

}  // namespace gpuwhy::collect::redfish
