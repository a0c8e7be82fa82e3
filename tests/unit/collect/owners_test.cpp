#include <gtest/gtest.h>

#include <algorithm>

#include "base/masked_command.h"
#include "base/text.h"
#include "collect/host/cgroup_owner.h"
#include "collect/host/proc_text.h"
#include "collect/host/visible_gpus.h"
#include "collect/pods/device_ids.h"
#include "net/grpc.h"

namespace gpuwhy {
namespace {

std::string with_nulls(std::string text) {
  std::ranges::replace(text, '|', '\0');
  return text;
}

// "runtime/container/pod/job.step", with ID and UID for the expected ones.
std::string owner_of(const std::string& membership) {
  const std::string id(64, 'a');
  const std::string uid = "1b2c3d4e-0000-4000-8000-00000000000a";
  const Owner owner = collect::owner_from_cgroups(
      replaced(replaced(replaced(membership, "U_D", replaced(uid, "-", "_")), "U-D", uid), "ID", id));
  return sprint("{}/{}/{}/{}.{}", owner.runtime, replaced(owner.container, id, "ID"),
                replaced(owner.pod_uid, uid, "UID"), owner.slurm_job, owner.slurm_step);
}

TEST(CgroupOwner, KnowsEachRuntimesLayout) {
  for (const auto& [membership, expected] : std::initializer_list<std::pair<const char*, const char*>>{
           {"5:cpu,cpuacct:/docker/ID\n0::/\n", "docker/ID//."},
           {"0::/system.slice/docker-ID.scope", "docker/ID//."},
           {"0::/../docker-ID.scope", "docker/ID//."},
           {"0::/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-ID.scope/container", "podman/ID//."},
           {"0::/libpod_parent/libpod-ID", "podman/ID//."},
           {"3:memory:/kubepods/burstable/podU-D/ID", "/ID/UID/."},
           {"0::/kubepods.slice/kubepods-podU_D.slice/crio-ID.scope", "cri-o/ID/UID/."},
           {"0::/system.slice/containerd.service/kubepods-besteffort-podU_D.slice:cri-containerd:ID",
            "containerd/ID/UID/."},
           {"0::/system.slice/docker-ID.scope/kubelet.slice/kubelet-kubepods-podU_D.slice/cri-containerd-ID.scope",
            "containerd/ID/UID/."},
           {"4:devices:/slurm_node7/uid_1000/job_4711/step_2/task_0\n3:cpuset:/slurm_node7/uid_1000/job_4711",
            "///4711.2"},
           {"0::/system.slice/node7_slurmstepd.scope/job_4711/step_batch/user/task_0", "///4711.batch"},
           {"0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0", "///sEKNKTV3WPV500.0"},
           {"0::/machine.slice/libpod-conmon-ID.scope", "///."},
           {"0::/system.slice/slurmstepd.scope/system", "///."},
           {"0::/ci/job_12/step_1/podcast", "///."},
           {"", "///."}}) {
    EXPECT_EQ(owner_of(membership), expected) << membership;
  }
}

TEST(CommandLine, MasksSecretsWithinAnArgument) {
  const auto masked = [](const std::string& arguments) { return masked_command(with_nulls(arguments)); };
  EXPECT_EQ(masked("x|--env=HF_TOKEN=abc|--password=two words|y"), "x --env=HF_TOKEN=*** --password=*** y");
  EXPECT_EQ(masked("x|https://me:pw@h/a?b=1&api_key=abc"), "x https://***@h/a?b=1&api_key=***");
  EXPECT_EQ(masked(R"(x|{"token":"abc"}|{"api_key": "abc", "n": 1})"), R"(x {"token":*** {"api_key": *** "n": 1})");
  EXPECT_EQ(masked("x|-H|Authorization: Bearer abc|hf_Ab" + std::string(32, 'c')),
            "x -H Authorization: Bearer *** ***");
  EXPECT_EQ(masked("uvicorn|monkey:app|--lr=1e-4|hf_train.py"), "uvicorn monkey:app --lr=1e-4 hf_train.py");
}

std::vector<EntityPtr> mixed_machine() {
  constexpr EntityKind kGpu = EntityKind::Gpu;
  return {share({.kind = kGpu, .id = "n0", .index = 0, .minor = 2, .uuid = "GPU-a", .vendor = "nvidia"}),
          share({.kind = kGpu, .id = "n1", .index = 1, .minor = 1, .uuid = "GPU-b", .vendor = "nvidia"}),
          share({.kind = EntityKind::Instance,
                 .id = "MIG-c",
                 .index = 1,
                 .vendor = "nvidia",
                 .parent = "n1",
                 .details = {{"gpu_instance_id", "5"}}}),
          share({.kind = kGpu,
                 .id = "a2",
                 .index = 2,
                 .pci_address = "0000:c1:00.0",
                 .vendor = "amd",
                 .details = {{"device_node", "/dev/dri/renderD129"}}}),
          share({.kind = kGpu, .id = "i3", .index = 3, .pci_address = "0000:03:00.0", .vendor = "intel"})};
}

std::string matched(const std::string& resource, const std::string& id) {
  const collect::DeviceMatch match = collect::match_device({resource, id}, mixed_machine(), "/nonexistent");
  if (!match.device) return match.ambiguous ? "ambiguous" : "none";
  return match.part.empty() ? match.device->id : "part of " + match.device->id;
}

TEST(DeviceIds, FindTheGpuThatEachPluginMeans) {
  EXPECT_EQ(matched("nvidia.com/gpu.shared", "GPU-b::3"), "n1");
  EXPECT_EQ(matched("nvidia.com/mig-1g.10gb", "MIG-c"), "MIG-c");
  EXPECT_EQ(matched("nvidia.com/gpu", "MIG-GPU-b/5/0"), "MIG-c");
  EXPECT_EQ(matched("nvidia.com/gpu", "nvidia2"), "n0");
  EXPECT_EQ(matched("nvidia.com/gpu", "nvidia0"), "none");
  EXPECT_EQ(matched("nvidia.com/gpu", "nvidia3"), "none");
  EXPECT_EQ(matched("nvidia.com/gpu", "nvidia1/gi5/vgpu0"), "MIG-c");
  EXPECT_EQ(matched("nvidia.com/gpu", "nvidia1/gi6"), "part of n1");
  EXPECT_EQ(matched("gpu.nvidia.com", "gpu-1"), "n1");
  EXPECT_EQ(matched("gpu.nvidia.com", "gpu-1-mig-19-0-1"), "part of n1");
  EXPECT_EQ(matched("gpu.nvidia.com", "gpu-2"), "ambiguous");
  EXPECT_EQ(matched("gpu.nvidia.com", "gpu-"), "none");
  EXPECT_EQ(matched("amd.com/gpu", "0000:C1:00.0"), "a2");
  EXPECT_EQ(matched("gpu.amd.com", "gpu-1-129"), "a2");
  EXPECT_EQ(matched("gpu.intel.com", "0000-03-00-0-0x56a0"), "i3");
  EXPECT_EQ(matched("gpu.intel.com/i915", "card0-0"), "none");
  EXPECT_EQ(matched("nvidia.com/gpu", "::1"), "none");
}

TEST(RocmVisibleGpus, HipCountsWithinWhatTheRuntimeShows) {
  const std::vector<EntityPtr> gpus{share({.index = 3}), share({.index = 1}), share({.index = 2})};
  const auto visible = [&](const char* environment) {
    return collect::rocm_visible_gpus(with_nulls(environment), gpus);
  };
  EXPECT_EQ(visible("HIP_VISIBLE_DEVICES=0,1|CUDA_VISIBLE_DEVICES=2"), "3,1");
  EXPECT_EQ(visible("ROCR_VISIBLE_DEVICES=1,2|HIP_VISIBLE_DEVICES=1"), "2");
  EXPECT_EQ(visible("HIP_VISIBLE_DEVICES=0,7"), "");
  EXPECT_EQ(visible("PATH=/bin"), "");
}

TEST(Grpc, RefusesAMessageThatIsCutOrCompressed) {
  const auto message = [](std::string body) { return net::grpc_message_of({200, with_nulls(std::move(body))}); };
  EXPECT_EQ(message("||||\2hi").value(), "hi");
  EXPECT_FALSE(message("||||\3hi"));
  EXPECT_FALSE(message("\1|||\2hi"));
  EXPECT_FALSE(message("||"));
}

}  // namespace
}  // namespace gpuwhy
