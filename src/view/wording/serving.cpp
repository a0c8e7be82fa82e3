#include "base/text.h"
#include "base/units.h"
#include "model/servers/server_flags.h"
#include "view/wording/phrases.h"
#include "view/wording/server_phrases.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {
namespace {

using enum ServerProduct;
using enum ServerSetting;

constexpr double kMostMemoryShare = 0.95;  // CUDA graphs and activations need the rest

void add_waits(Writer& out) {
  const auto queue = out.facts.number(Fact::QueueSeconds);
  const auto first = out.facts.number(Fact::FirstTokenSeconds);
  const char* since = out.facts.is(Fact::IsOneScrape) ? "Since the server started, a" : "A";
  if (queue && first) {
    out.evidence("{} request waits {} in the queue, and {} for its first token.", since, latency(*queue),
                 latency(*first));
  } else if (queue || first) {
    out.evidence("{} request waits {} {}.", since, latency(*larger(queue, first)),
                 queue ? "in the queue" : "for its first token");
  }
  if (const auto growth = out.facts.number(Fact::QueueGrowth))
    out.evidence("The queue grows by {} a second.", counted(*growth, "request"));
}

void add_cache_use(Writer& out) {
  if (out.facts.has(Fact::KvUse)) out.evidence("The KV cache is {} full.", percent(out[Fact::KvUse]));
}

void add_evictions(Writer& out, const ServerFacts& server) {
  const char* verb = server.is(Sglang) ? "retracts" : "preempts";
  if (out[Fact::PreemptionRate] > 0) {
    out.evidence("{} {} {} a minute, and computes their tokens again.", server.title(), verb,
                 counted(60 * out[Fact::PreemptionRate], "request"));
  } else if (out[Fact::Preemptions] > 0) {
    out.evidence("Since it started, the server has preempted a running request {}, and had to compute it again.",
                 counted(out[Fact::Preemptions], "time"));
  } else if (out[Fact::PausedRequests] > 0) {
    out.evidence("{} has paused {} because the cache is full.", server.title(),
                 counted(out[Fact::PausedRequests], "request"));
  } else {
    out.evidence("A request starts only when another ends and frees its part of the cache.");
  }
}

void word_kv_cache(Writer& out, const ServerFacts& server) {
  out.summary("The KV cache is too small: {}{}.",
              out.facts.has(Fact::KvUse) ? sprint("it is {} full, while ", percent(out[Fact::KvUse])) : "",
              requests_phrase(out.facts));
  add_evictions(out, server);
  const auto spare = ratio(out.facts.number(Fact::MemoryFree), out.facts.number(Fact::MemoryTotal));
  if (!server.flag(MemoryShare).empty() && !below(spare, kSpareMemory) &&
      !at_least(server.number(MemoryShare), kMostMemoryShare))
    out.advice("Raise {}{}.", server.flag(MemoryShare),
               spare ? sprint(": the GPU has {} free", human_bytes(out[Fact::MemoryFree])) : "");
  if (server.is(LlamaCpp)) out.advice("Raise {}, which its slots share.", server.flag(ContextLength));
  if (server.is(Triton)) out.advice("Give the cache more of the GPU's memory, in the model's configuration.");
  if ((server.is(Vllm) || server.is(Sglang)) && !server.value(KvCacheType).starts_with("fp8"))
    out.advice("Halve the cache's size for each token with --kv-cache-dtype {}.", server.is(Vllm) ? "fp8" : "fp8_e4m3");
  if (out[Fact::Preemptions] > 0 && server.is(Sglang)) {
    out.advice("To stop the retractions, raise --schedule-conservativeness, say to 1.3.");
  } else if (out[Fact::Preemptions] > 0 && !server.flag(MaxRequests).empty()) {
    out.advice("To stop the preemptions, lower {}{}.", server.flag(MaxRequests),
               out[Fact::RunningRequests] >= 2 ? sprint(" to about {:.0f}", 0.9 * out[Fact::RunningRequests]) : "");
  }
  out.advice("For more room than that, quantize the weights, or add GPUs or replicas.");
}

void word_concurrency_limit(Writer& out, const ServerFacts& server) {
  if (server.is(Triton) && !out.facts.has(Fact::RunningRequests)) {
    out.summary("Requests wait for a free instance of the model, while the GPU is only {} busy.",
                percent(out[Fact::Utilization]));
    if (const auto batch = out.facts.number(Fact::BatchSize))
      out.evidence("The mean batch has {}.", counted(*batch, "item"));
    return out.advice("In the model's config.pbtxt, {}raise the count in instance_group.",
                      out[Fact::BatchSize] < 1.5 ? "turn on dynamic_batching with a max_batch_size above 1, or "
                                                 : "raise max_batch_size, or ");
  }
  const auto limit = out.facts.number(Fact::RequestLimit);
  out.summary("Requests wait for a free slot: {}.", requests_phrase(out.facts));
  if (limit) {
    out.evidence("{} runs at most {} at once.", server.title(), human_number(*limit));
  } else if (server.is(LlamaCpp) || server.is(Ollama)) {
    out.evidence("{} queues a request when all its slots are taken.", server.title());
  } else {
    out.evidence("{}, so that is probably the server's limit.", out.facts.is(Fact::IsOneScrape)
                                                                    ? "The number of running requests is a round number"
                                                                    : "The number of running requests does not change");
  }
  add_cache_use(out);
  std::string flag = server.flag(MaxRequests);
  if (flag.empty()) return out.advice("Raise the model's largest batch size.");
  if (server.value(MaxRequests).empty() && limit && (server.is(LlamaCpp) || server.is(Ollama)))
    flag += sprint(" (now {})", human_number(*limit));
  if (server.is(LlamaCpp))
    return out.advice("Raise {}, and {} with it, since the slots share the context.", flag, server.flag(ContextLength));
  if (server.is(Ollama))
    return out.advice("Raise {}, and restart Ollama. Each slot takes the memory of one more context.", flag);
  const auto times = ratio(0.9, out.facts.number(Fact::KvUse));
  out.advice("Raise {}.{}", flag,
             at_least(times, 1.2)
                 ? sprint(" The KV cache has room for about {} times as many.", human_number(std::min(*times, 100.0)))
                 : "");
}

void word_prefill(Writer& out, const ServerFacts& server) {
  out.summary("Long prompts take most of the GPU's time: {}.", requests_phrase(out.facts));
  if (const auto prompts = out.facts.number(Fact::PromptToOutput))
    out.evidence("The server reads {} prompt tokens for each one that it generates.", human_number(*prompts));
  if (const auto share = out.facts.number(Fact::PrefillShare);
      share && (*share >= 0.5 || !out.facts.has(Fact::PromptToOutput)))
    out.evidence("Requests spend {} of their running time on their prompts.", percent(*share));
  if (const std::string flag = server.flag(MaxStepTokens); !flag.empty())
    out.advice("Raise {} for faster first tokens. Running requests then pause for longer.", flag);
  out.advice("Shorten the prompts, or put the text that they share first, so that the prefix cache can reuse it.");
  out.advice("Otherwise add replicas, or run prefill (prompt processing) on separate GPUs.");
}

void word_compute(Writer& out, const ServerFacts& server) {
  out.summary("The GPU is at its capacity: it is {} busy, while {}.", percent(out[Fact::Utilization]),
              requests_phrase(out.facts));
  if (out.facts.is(Fact::HasCounters)) out.evidence("Activity: {}.", activity_phrase(out.facts));
  add_power_draw(out);
  add_cache_use(out);
  out.advice("Add replicas, or send fewer requests.");
  if (!server.is(Triton))
    return out.advice("Make each token cheaper, with FP8 or other quantized weights, or a smaller model.");
  out.advice("Make each request cheaper, with TensorRT or FP16{}.",
             out[Fact::BatchSize] < 1.5 ? ", and turn on dynamic_batching in config.pbtxt" : "");
}

void word_cpu(Writer& out, const ServerFacts& server) {
  out.summary("The server is short of CPU: the GPU is only {} busy, while {}.", percent(out[Fact::Utilization]),
              requests_phrase(out.facts));
  const auto quota = out.facts.number(Fact::QuotaCores);
  const bool by_quota = quota && !below(out.facts.number(Fact::JobCores), *quota);
  if (const auto hit = out.facts.number(Fact::QuotaHit)) {
    out.evidence("Its CPU limit is {}, and it is throttled in {} of the scheduler's periods.",
                 counted(out[Fact::QuotaCores], "core"), percent(*hit));
  } else if (out.facts.has(Fact::AdvisedQuota)) {
    out.evidence("It may use only {}, and needs one for each GPU, plus two.",
                 counted(by_quota ? *quota : out[Fact::JobCores], "core"));
  }
  if (out.facts.has(Fact::ServerCpu)) out.evidence("It uses {}.", counted(out[Fact::ServerCpu], "core"));
  if (const auto wait = out.facts.number(Fact::CoreWait))
    out.evidence("Its engine waits for a core {} of the time.", percent(*wait));
  if (const auto cores = out.facts.number(Fact::AdvisedQuota))
    out.advice("{} {}.", by_quota ? "Raise its CPU limit to" : "Let it use at least", counted(*cores, "core"));
  if (out.facts.has(Fact::FrontEndCpu)) {
    out.evidence("The process that receives and tokenizes the requests uses a whole CPU core.");
    out.advice("{}", server.is(Vllm)     ? "Run more of those processes, with --api-server-count."
                     : server.is(Sglang) ? "Run more of those processes, with --tokenizer-worker-num."
                                         : "Run more replicas, so that more cores share that work.");
  }
  if (out.words.advice.empty())
    out.advice("{}", out.facts.has(Fact::CoreWait) ? "Move other work off its cores."
                                                   : "Prepare the inputs and outputs in the client, or on the GPU.");
}

void word_unknown_cause(Writer& out) {
  out.summary("Requests are queuing: {}.", requests_phrase(out.facts));
  add_cache_use(out);
  const auto busy = out.facts.number(Fact::Utilization);
  if (at_least(busy, 0.7)) {
    out.evidence("The GPU is {} busy, but this few requests cannot be using all of its capacity.", percent(*busy));
    return out.advice("Look for another limit, such as the number of LoRA adapters in a batch (vLLM's --max-loras).");
  }
  if (busy && out.facts.has(Fact::Pid)) {
    out.evidence("The GPU is only {} busy, and the server has cores to spare.", percent(*busy));
    return out.advice("See what the engine does between its steps, with a profiler or 'gpuwhy top'.");
  }
  if (busy) {
    out.evidence("The GPU is only {} busy. Metrics do not show whether the server lacks CPU.", percent(*busy));
  } else {
    out.evidence("The server's metrics alone cannot show whether the GPU or the CPU is the bottleneck.");
  }
  out.advice("Run this on the server's machine while it has requests: gpuwhy explain");
}

}  // namespace

template <>
void word<FindingId::ServerSaturated>(Writer& out) {
  const ServerFacts server(out.facts);
  switch (out.finding.cause) {
    case Cause::KvCache:
      word_kv_cache(out, server);
      break;
    case Cause::ConcurrencyLimit:
      word_concurrency_limit(out, server);
      break;
    case Cause::Prefill:
      word_prefill(out, server);
      break;
    case Cause::GpuCompute:
      word_compute(out, server);
      break;
    case Cause::ServerCpu:
      word_cpu(out, server);
      break;
    default:
      word_unknown_cause(out);
  }
  if (out.facts.text(Fact::Pattern) == "one-engine") {
    out.evidence("One of its engines has far more requests than the others.");
    out.words.advice.insert(out.words.advice.begin(), "Spread the requests evenly over the engines.");
  }
  add_waits(out);
}

}  // namespace gpuwhy::view
