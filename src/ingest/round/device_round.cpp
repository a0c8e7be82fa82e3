#include "ingest/round/device_round.h"

#include "base/sprint.h"
#include "model/instance.h"
#include "model/owner_job.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kMostMembers = size_t{1} << 14;

}  // namespace

DeviceRound::Member* DeviceRound::find(const std::string& id) {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

Result<DeviceRound::Member*> DeviceRound::add(Entity entity) {
  if (Member* known = find(entity.id)) return known;
  if (members_.size() == kMostMembers) return fail("more than {} GPUs, MIG instances and pods at once", kMostMembers);
  Member& member = members_.emplace_back(Member{std::move(entity)});
  return by_id_[member.entity.id] = &member;
}

Result<> DeviceRound::add_allocation(const Entity& device, Owner owner) {
  std::string id = owner.pod.empty() ? sprint("{}/given-to/{}", device.id, owner.slurm_job)
                                     : sprint("{}/given-to/{}/{}", device.id, owner.pod_namespace, owner.pod);
  const auto added = add({.kind = EntityKind::Allocation,
                          .id = std::move(id),
                          .host = device.host,
                          .gpu = device.id,
                          .job = job_of(owner),
                          .belongs_to = std::move(owner)});
  return added ? Result<>() : fail(added.error());
}

std::vector<Observation> DeviceRound::close() {
  for (const Member& member : members_) {
    Member* parent = member.entity.kind == EntityKind::Instance ? find(member.entity.parent) : nullptr;
    if (parent != nullptr && !is_split(parent->entity))
      parent->entity.details.emplace_back("mig.mode.current", "Enabled");
  }
  std::vector<Observation> observations;
  std::map<std::string, EntityPtr> described;
  for (Member& member : members_) {
    const auto earlier = earlier_.find(member.entity.id);
    const bool is_same = earlier != earlier_.end() && *earlier->second == member.entity;
    member.observation.entity = is_same ? earlier->second : share(std::move(member.entity));
    described.emplace(member.observation.entity->id, member.observation.entity);
    observations.push_back(std::move(member.observation));
  }
  earlier_ = std::move(described);
  members_.clear();
  by_id_.clear();
  return observations;
}

}  // namespace gpuwhy::ingest
