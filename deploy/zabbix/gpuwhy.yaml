# Takes what `gpuwhy serve` sends with protocol = "zabbix". See docs/operators/push.md.
zabbix_export:
  version: '6.0'
  groups:
    - uuid: 218e707261be4098935fe3cdfd8f9232
      name: Templates/GPUs
  templates:
    - uuid: 5409d90762a84ad9b8aef11e10bf7814
      template: gpuwhy
      name: gpuwhy
      description: GPUs and their findings, sent by gpuwhy serve.
      groups:
        - name: Templates/GPUs
      macros:
        - macro: '{$GPUWHY.SILENCE}'
          value: '5m'
          description: How long gpuwhy may send nothing.
        - macro: '{$GPUWHY.TEMPERATURE.MAX}'
          value: '90'
          description: Core temperature, in degrees Celsius, that may not last for 5 minutes.
      items:
        - uuid: 305276cdfc4649ff85221e090880a6e5
          name: 'GPUs'
          key: 'gpuwhy.gpus'
          type: TRAP
          delay: '0'
          value_type: UNSIGNED
          triggers:
            - uuid: 0e66d5e8e2ef413293a739f80d4541be
              name: 'gpuwhy is silent'
              expression: 'nodata(/gpuwhy/gpuwhy.gpus,{$GPUWHY.SILENCE})=1'
              priority: AVERAGE
            - uuid: 820814784f2144429cbecebdb4ff7e78
              name: 'There are fewer GPUs than in the last hour'
              expression: 'last(/gpuwhy/gpuwhy.gpus)<max(/gpuwhy/gpuwhy.gpus,1h)'
              priority: HIGH
        - uuid: 67d92da0dbd24d41aebb1bf78cc7d726
          name: 'Worst finding of the driver or the machine'
          key: 'gpuwhy.finding'
          type: TRAP
          delay: '0'
          value_type: CHAR
          trends: '0'
          triggers:
            - uuid: 40342b74d85e428e89e65c8d6babe6de
              name: 'The machine has a critical finding'
              expression: 'find(/gpuwhy/gpuwhy.finding,,"regexp","^critical:")=1'
              priority: HIGH
              event_name: 'The machine: {ITEM.VALUE}'
            - uuid: a912b233d5f2429ba8e3c9f5e8a2fe4c
              name: 'The machine has a warning'
              expression: 'find(/gpuwhy/gpuwhy.finding,,"regexp","^warning:")=1'
              priority: WARNING
              event_name: 'The machine: {ITEM.VALUE}'
      discovery_rules:
        - uuid: a39ff1d2eb2b44cea6d23eb55fbcd679
          name: GPUs and MIG instances
          key: gpuwhy.discovery
          type: TRAP
          delay: '0'
          lifetime: 7d
          preprocessing:
            - type: DISCARD_UNCHANGED_HEARTBEAT
              parameters:
                - 10m
          item_prototypes:
            - uuid: d01b6c5a3f4640a6966227033d9a26b2
              name: '{#LABEL}: state'
              key: 'gpuwhy.gpu.state[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: CHAR
              trends: '0'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 8d317a832658453982506119050ffbb3
              name: '{#LABEL}: health'
              key: 'gpuwhy.gpu.health[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: CHAR
              trends: '0'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
              trigger_prototypes:
                - uuid: c531fe93e3b048c2be1ce46612212d7a
                  name: '{#LABEL} is lost or does not answer'
                  expression: 'find(/gpuwhy/gpuwhy.gpu.health[{#ID}],,"regexp","^(lost|unresponsive)$")=1'
                  priority: HIGH
            - uuid: bb787b3df24c4551a69667f7207f1fea
              name: '{#LABEL}: worst finding'
              key: 'gpuwhy.gpu.finding[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: CHAR
              trends: '0'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
              trigger_prototypes:
                - uuid: 4cef113fea7343a38a6e4cb81b597b18
                  name: '{#LABEL} has a critical finding'
                  expression: 'find(/gpuwhy/gpuwhy.gpu.finding[{#ID}],,"regexp","^critical:")=1'
                  priority: HIGH
                  event_name: '{#LABEL}: {ITEM.VALUE}'
                - uuid: 03e501ef6da24fc7877168edf8ed9553
                  name: '{#LABEL} has a warning'
                  expression: 'find(/gpuwhy/gpuwhy.gpu.finding[{#ID}],,"regexp","^warning:")=1'
                  priority: WARNING
                  event_name: '{#LABEL}: {ITEM.VALUE}'
            - uuid: ca0c48b1be8f442abb87f4a0cbaf8ed5
              name: '{#LABEL}: utilization'
              key: 'gpuwhy.gpu.utilization[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: '%'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: dd44bc5f5dfe4d7cb3f386d8e2006b1f
              name: '{#LABEL}: memory busy'
              key: 'gpuwhy.gpu.memory_busy[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: '%'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 2ce91b2dcaa747b3a280585d2138f5f4
              name: '{#LABEL}: SMs active'
              key: 'gpuwhy.gpu.sm_active[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: '%'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: a832802c82cd4e938df60a58469dcd5f
              name: '{#LABEL}: tensor cores active'
              key: 'gpuwhy.gpu.tensor_active[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: '%'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: dda82d8335d14640ac32301a3974f978
              name: '{#LABEL}: encoder load'
              key: 'gpuwhy.gpu.encoder[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: '%'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 465929e3535a4753a543885044f9abca
              name: '{#LABEL}: decoder load'
              key: 'gpuwhy.gpu.decoder[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: '%'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 136e198f338e4c8f9c15578a36042127
              name: '{#LABEL}: fan speed'
              key: 'gpuwhy.gpu.fan[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: '%'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 40ee7107c98b49cf92d7a0cbbabebb2d
              name: '{#LABEL}: memory used'
              key: 'gpuwhy.gpu.memory_used[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: 'B'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 05d717fc01b547d18816174d3c7c5744
              name: '{#LABEL}: memory installed'
              key: 'gpuwhy.gpu.memory_total[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: 'B'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 13378f47c7504ed582a7ce56afd8e8fc
              name: '{#LABEL}: power'
              key: 'gpuwhy.gpu.power[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: 'W'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: caee413f5203493ab6f45ef5ba04cb45
              name: '{#LABEL}: power limit'
              key: 'gpuwhy.gpu.power_limit[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: 'W'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 2abc01d787c34c9490a30354126259fc
              name: '{#LABEL}: temperature'
              key: 'gpuwhy.gpu.temperature[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: '°C'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
              trigger_prototypes:
                - uuid: eeb5bc3354164c78967aee6e6858da15
                  name: '{#LABEL} is too hot'
                  expression: 'min(/gpuwhy/gpuwhy.gpu.temperature[{#ID}],5m)>{$GPUWHY.TEMPERATURE.MAX}'
                  priority: AVERAGE
            - uuid: b01ec6bb5bca4b3e922aa57edab58cfe
              name: '{#LABEL}: memory temperature'
              key: 'gpuwhy.gpu.memory_temperature[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: '°C'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 58f65ccc02504b58915f0f4d5328a0e8
              name: '{#LABEL}: SM clock'
              key: 'gpuwhy.gpu.sm_clock[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: 'Hz'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: a633e1eac5094bdbbbf5c2cad56929f0
              name: '{#LABEL}: PCIe traffic in'
              key: 'gpuwhy.gpu.pcie_rx[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: 'Bps'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 4cbad6d413e74b309561a0e66ba07b60
              name: '{#LABEL}: PCIe traffic out'
              key: 'gpuwhy.gpu.pcie_tx[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: 'Bps'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 237274b1e4604b3daf6243a75a573dcc
              name: '{#LABEL}: corrected memory errors'
              key: 'gpuwhy.gpu.ecc_corrected[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: fbef6273cd3d4a85a346f5fc6a37bcac
              name: '{#LABEL}: uncorrected memory errors'
              key: 'gpuwhy.gpu.ecc_uncorrected[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
              trigger_prototypes:
                - uuid: f3507c55c64c41b094e469eee3eb0b0c
                  name: '{#LABEL} has uncorrected memory errors'
                  expression: 'last(/gpuwhy/gpuwhy.gpu.ecc_uncorrected[{#ID}])>0'
                  priority: HIGH
            - uuid: 1e477fcbda3a4f55996a03cdde4549ea
              name: '{#LABEL}: processes'
              key: 'gpuwhy.gpu.processes[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 820594b1ff704082b4a2f2d93e0072af
              name: '{#LABEL}: busy time since gpuwhy started'
              key: 'gpuwhy.gpu.busy_seconds[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: 's'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 3b1f02416bf9427691395df99d55abf3
              name: '{#LABEL}: energy since gpuwhy started'
              key: 'gpuwhy.gpu.energy[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: 'J'
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
            - uuid: 576f2be06e7c48648d751ed9b9404149
              name: '{#LABEL}: last Xid'
              key: 'gpuwhy.gpu.last_xid[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: UNSIGNED
              tags: [{tag: gpu, value: '{#LABEL}'}, {tag: model, value: '{#MODEL}'}]
        - uuid: d98ae1656f0648ea995041bd65286ff5
          name: Model servers
          key: gpuwhy.server.discovery
          type: TRAP
          delay: '0'
          lifetime: 7d
          preprocessing:
            - type: DISCARD_UNCHANGED_HEARTBEAT
              parameters:
                - 10m
          item_prototypes:
            - uuid: 158019146d364da1bf519edd4ffd0eb9
              name: '{#LABEL}: requests running'
              key: 'gpuwhy.server.running[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              tags: [{tag: server, value: '{#LABEL}'}]
            - uuid: 67bdd05f0c284307b8cff249962ac1c1
              name: '{#LABEL}: requests waiting'
              key: 'gpuwhy.server.waiting[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              tags: [{tag: server, value: '{#LABEL}'}]
            - uuid: 43d9fae8dbc346b5b5c9196fc6ec6f6f
              name: '{#LABEL}: KV cache in use'
              key: 'gpuwhy.server.kv_cache[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: '%'
              tags: [{tag: server, value: '{#LABEL}'}]
            - uuid: c4981eb02a0243889c670219a46b00da
              name: '{#LABEL}: time to first token'
              key: 'gpuwhy.server.first_token[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: 's'
              tags: [{tag: server, value: '{#LABEL}'}]
            - uuid: 4147d6e8c61549c39e438efedba5217a
              name: '{#LABEL}: time between tokens'
              key: 'gpuwhy.server.token_gap[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: 's'
              tags: [{tag: server, value: '{#LABEL}'}]
            - uuid: 7430dcfb8e0e42b48c234921d693b2aa
              name: '{#LABEL}: tokens generated a second'
              key: 'gpuwhy.server.tokens_per_second[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              tags: [{tag: server, value: '{#LABEL}'}]
            - uuid: 0f82e2ebe9434130bef25367b8acc29f
              name: '{#LABEL}: MBU'
              key: 'gpuwhy.server.mbu[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              units: '%'
              tags: [{tag: server, value: '{#LABEL}'}]
            - uuid: 08907bb1633e4b239c556c89880727a8
              name: '{#LABEL}: cost of a million tokens'
              key: 'gpuwhy.server.cost_per_million_tokens[{#ID}]'
              type: TRAP
              delay: '0'
              value_type: FLOAT
              tags: [{tag: server, value: '{#LABEL}'}]
