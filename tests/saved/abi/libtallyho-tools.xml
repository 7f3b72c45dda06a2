<abi-corpus version='2.1' architecture='elf-amd-x86_64' soname='libtallyho-tools.so.0'>
  <elf-function-symbols>
    <elf-symbol name='tly_catalog_close' version='TALLYHO_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_catalog_open' version='TALLYHO_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_measure' version='TALLYHO_0.3' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_measurement_close' version='TALLYHO_0.3' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_measurement_exit_status' version='TALLYHO_0.3' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_measurement_print' version='TALLYHO_0.3' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_measurement_result_at' version='TALLYHO_0.3' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_close' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_event_at' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_function_at' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_note_at' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_open' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_profile_visit_stacks' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='public.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='type-id-1'/>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='4064' id='type-id-2'>
      <subrange length='508' type-id='type-id-3' id='type-id-4'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='4096' id='type-id-5'>
      <subrange length='512' type-id='type-id-3' id='type-id-6'/>
    </array-type-def>
    <type-decl name='int' size-in-bits='32' id='type-id-7'/>
    <class-decl name='tly_error' size-in-bits='8192' is-struct='yes' visibility='default' id='type-id-8'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='code' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='message' type-id='type-id-2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4096'>
        <var-decl name='hint' type-id='type-id-5' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='tly_catalog' type-id='type-id-9' id='type-id-10'/>
    <typedef-decl name='tly_error' type-id='type-id-8' id='type-id-11'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='type-id-3'/>
    <qualified-type-def type-id='type-id-1' const='yes' id='type-id-12'/>
    <pointer-type-def type-id='type-id-12' size-in-bits='64' id='type-id-13'/>
    <pointer-type-def type-id='type-id-10' size-in-bits='64' id='type-id-14'/>
    <pointer-type-def type-id='type-id-11' size-in-bits='64' id='type-id-15'/>
    <type-decl name='void' id='type-id-16'/>
    <class-decl name='tly_catalog' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-9'/>
    <function-decl name='tly_catalog_open' mangled-name='tly_catalog_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_catalog_open@@TALLYHO_0.2'>
      <parameter type-id='type-id-13'/>
      <parameter type-id='type-id-13'/>
      <parameter type-id='type-id-15'/>
      <return type-id='type-id-14'/>
    </function-decl>
    <function-decl name='tly_catalog_close' mangled-name='tly_catalog_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_catalog_close@@TALLYHO_0.2'>
      <parameter type-id='type-id-14'/>
      <return type-id='type-id-16'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='public.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='8' id='type-id-17'>
      <subrange length='1' type-id='type-id-3' id='type-id-18'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='160' id='type-id-19'>
      <subrange length='20' type-id='type-id-3' id='type-id-20'/>
    </array-type-def>
    <type-decl name='double' size-in-bits='64' id='type-id-21'/>
    <enum-decl name='tly_cpu_level' id='type-id-22'>
      <underlying-type type-id='type-id-23'/>
      <enumerator name='TLY_CPU_LEVEL_HOST' value='0'/>
      <enumerator name='TLY_CPU_LEVEL_X86_64_V2' value='1'/>
      <enumerator name='TLY_CPU_LEVEL_X86_64_V3' value='2'/>
      <enumerator name='TLY_CPU_LEVEL_X86_64_V4' value='3'/>
    </enum-decl>
    <enum-decl name='tly_source' id='type-id-24'>
      <underlying-type type-id='type-id-23'/>
      <enumerator name='TLY_SOURCE_HARDWARE' value='0'/>
      <enumerator name='TLY_SOURCE_SOFTWARE' value='1'/>
      <enumerator name='TLY_SOURCE_EXACT' value='2'/>
      <enumerator name='TLY_SOURCE_RUSAGE' value='3'/>
      <enumerator name='TLY_SOURCE_SIMULATED' value='4'/>
    </enum-decl>
    <enum-decl name='tly_split' id='type-id-25'>
      <underlying-type type-id='type-id-23'/>
      <enumerator name='TLY_SPLIT_NONE' value='0'/>
      <enumerator name='TLY_SPLIT_THREAD' value='1'/>
      <enumerator name='TLY_SPLIT_PROCESS' value='2'/>
      <enumerator name='TLY_SPLIT_CPU' value='3'/>
    </enum-decl>
    <enum-decl name='tly_status' id='type-id-26'>
      <underlying-type type-id='type-id-23'/>
      <enumerator name='TLY_NOT_COUNTED' value='0'/>
      <enumerator name='TLY_COUNTED' value='1'/>
      <enumerator name='TLY_ESTIMATED' value='2'/>
      <enumerator name='TLY_UNSUPPORTED' value='3'/>
      <enumerator name='TLY_DENIED' value='4'/>
      <enumerator name='TLY_INCONSISTENT' value='5'/>
    </enum-decl>
    <type-decl name='long int' size-in-bits='64' id='type-id-27'/>
    <type-decl name='signed char' size-in-bits='8' id='type-id-28'/>
    <class-decl name='_IO_FILE' size-in-bits='1728' is-struct='yes' visibility='default' id='type-id-29'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='_flags' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='_IO_read_ptr' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='_IO_read_end' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='_IO_read_base' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='_IO_write_base' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='_IO_write_ptr' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='_IO_write_end' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='_IO_buf_base' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='_IO_buf_end' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='_IO_save_base' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='_IO_backup_base' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='_IO_save_end' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='_markers' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='_chain' type-id='type-id-32' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='_fileno' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='928'>
        <var-decl name='_flags2' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='_old_offset' type-id='type-id-33' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='_cur_column' type-id='type-id-34' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1040'>
        <var-decl name='_vtable_offset' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1048'>
        <var-decl name='_shortbuf' type-id='type-id-17' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='_lock' type-id='type-id-35' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='_offset' type-id='type-id-36' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='_codecvt' type-id='type-id-37' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='_wide_data' type-id='type-id-38' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='_freeres_list' type-id='type-id-32' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='_freeres_buf' type-id='type-id-39' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='__pad5' type-id='type-id-40' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='_mode' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1568'>
        <var-decl name='_unused2' type-id='type-id-19' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_count' size-in-bits='1024' is-struct='yes' visibility='default' id='type-id-41'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='value' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='raw' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='status' type-id='type-id-43' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='source' type-id='type-id-44' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='coverage' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='event' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='reason' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='unit' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='scale' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='low' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='high' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='reserved' type-id='type-id-45' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_measure_options' size-in-bits='832' is-struct='yes' visibility='default' id='type-id-46'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-40' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='events' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='metrics' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='catalog' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='split' type-id='type-id-47' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='is_exact' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='cpu_level' type-id='type-id-48' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='pins_random' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='functions' type-id='type-id-49' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='start_at' type-id='type-id-49' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='stop_at' type-id='type-id-49' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='children' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='delay_ms' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='model' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='pin' type-id='type-id-13' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_result' size-in-bits='1600' is-struct='yes' visibility='default' id='type-id-50'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='count' type-id='type-id-51' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='is_metric' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='value' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='low' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='high' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='pid' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1312'>
        <var-decl name='tid' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='cpu' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='name' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='region' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='model' type-id='type-id-13' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='FILE' type-id='type-id-29' id='type-id-52'/>
    <typedef-decl name='_IO_lock_t' type-id='type-id-16' id='type-id-53'/>
    <typedef-decl name='__off64_t' type-id='type-id-27' id='type-id-36'/>
    <typedef-decl name='__off_t' type-id='type-id-27' id='type-id-33'/>
    <typedef-decl name='__uint64_t' type-id='type-id-3' id='type-id-54'/>
    <typedef-decl name='size_t' type-id='type-id-3' id='type-id-40'/>
    <typedef-decl name='tly_count' type-id='type-id-41' id='type-id-51'/>
    <typedef-decl name='tly_cpu_level' type-id='type-id-22' id='type-id-48'/>
    <typedef-decl name='tly_measure_options' type-id='type-id-46' id='type-id-55'/>
    <typedef-decl name='tly_measurement' type-id='type-id-56' id='type-id-57'/>
    <typedef-decl name='tly_result' type-id='type-id-50' id='type-id-58'/>
    <typedef-decl name='tly_source' type-id='type-id-24' id='type-id-44'/>
    <typedef-decl name='tly_split' type-id='type-id-25' id='type-id-47'/>
    <typedef-decl name='tly_status' type-id='type-id-26' id='type-id-43'/>
    <typedef-decl name='uint64_t' type-id='type-id-54' id='type-id-42'/>
    <array-type-def dimensions='1' type-id='type-id-42' size-in-bits='384' id='type-id-45'>
      <subrange length='6' type-id='type-id-3' id='type-id-59'/>
    </array-type-def>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='type-id-23'/>
    <type-decl name='unsigned short int' size-in-bits='16' id='type-id-34'/>
    <pointer-type-def type-id='type-id-52' size-in-bits='64' id='type-id-60'/>
    <pointer-type-def type-id='type-id-29' size-in-bits='64' id='type-id-32'/>
    <pointer-type-def type-id='type-id-61' size-in-bits='64' id='type-id-37'/>
    <pointer-type-def type-id='type-id-53' size-in-bits='64' id='type-id-35'/>
    <pointer-type-def type-id='type-id-62' size-in-bits='64' id='type-id-31'/>
    <pointer-type-def type-id='type-id-63' size-in-bits='64' id='type-id-38'/>
    <pointer-type-def type-id='type-id-1' size-in-bits='64' id='type-id-30'/>
    <qualified-type-def type-id='type-id-30' const='yes' id='type-id-64'/>
    <pointer-type-def type-id='type-id-64' size-in-bits='64' id='type-id-65'/>
    <qualified-type-def type-id='type-id-13' const='yes' id='type-id-66'/>
    <pointer-type-def type-id='type-id-66' size-in-bits='64' id='type-id-49'/>
    <qualified-type-def type-id='type-id-55' const='yes' id='type-id-67'/>
    <pointer-type-def type-id='type-id-67' size-in-bits='64' id='type-id-68'/>
    <qualified-type-def type-id='type-id-57' const='yes' id='type-id-69'/>
    <pointer-type-def type-id='type-id-69' size-in-bits='64' id='type-id-70'/>
    <qualified-type-def type-id='type-id-58' const='yes' id='type-id-71'/>
    <pointer-type-def type-id='type-id-71' size-in-bits='64' id='type-id-72'/>
    <pointer-type-def type-id='type-id-57' size-in-bits='64' id='type-id-73'/>
    <pointer-type-def type-id='type-id-16' size-in-bits='64' id='type-id-39'/>
    <class-decl name='_IO_codecvt' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-61'/>
    <class-decl name='_IO_marker' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-62'/>
    <class-decl name='_IO_wide_data' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-63'/>
    <class-decl name='tly_catalog' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-74'/>
    <class-decl name='tly_measurement' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-56'/>
    <function-decl name='tly_measure' mangled-name='tly_measure' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_measure@@TALLYHO_0.3'>
      <parameter type-id='type-id-65'/>
      <parameter type-id='type-id-68'/>
      <parameter type-id='type-id-15'/>
      <return type-id='type-id-73'/>
    </function-decl>
    <function-decl name='tly_measurement_result_at' mangled-name='tly_measurement_result_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_measurement_result_at@@TALLYHO_0.3'>
      <parameter type-id='type-id-70'/>
      <parameter type-id='type-id-40'/>
      <return type-id='type-id-72'/>
    </function-decl>
    <function-decl name='tly_measurement_exit_status' mangled-name='tly_measurement_exit_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_measurement_exit_status@@TALLYHO_0.3'>
      <parameter type-id='type-id-70'/>
      <return type-id='type-id-7'/>
    </function-decl>
    <function-decl name='tly_measurement_print' mangled-name='tly_measurement_print' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_measurement_print@@TALLYHO_0.3'>
      <parameter type-id='type-id-70'/>
      <parameter type-id='type-id-60'/>
      <return type-id='type-id-7'/>
    </function-decl>
    <function-decl name='tly_measurement_close' mangled-name='tly_measurement_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_measurement_close@@TALLYHO_0.3'>
      <parameter type-id='type-id-73'/>
      <return type-id='type-id-16'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='public.c' language='LANG_C11'>
    <class-decl name='tly_profile_event' size-in-bits='512' is-struct='yes' visibility='default' id='type-id-75'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='unit' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='samples' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='period' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='lost' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='cut' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='lost_is_lower_bound' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='has_stacks' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='has_calls' type-id='type-id-7' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_profile_function' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-76'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='object' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='self_samples' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='self_period' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='total_samples' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='total_period' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='calls' type-id='type-id-42' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_profile_options' size-in-bits='576' is-struct='yes' visibility='default' id='type-id-77'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-40' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='more_paths' type-id='type-id-49' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='event' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='threads' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='function' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='from_ns' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='until_ns' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='root' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='uses_debuginfod' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='hides_inlined' type-id='type-id-7' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_profile_stack' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-78'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='functions' type-id='type-id-79' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='depth' type-id='type-id-40' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='pid' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='tid' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='thread' type-id='type-id-13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='samples' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='period' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='calls' type-id='type-id-42' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='tly_profile' type-id='type-id-80' id='type-id-81'/>
    <typedef-decl name='tly_profile_event' type-id='type-id-75' id='type-id-82'/>
    <typedef-decl name='tly_profile_function' type-id='type-id-76' id='type-id-83'/>
    <typedef-decl name='tly_profile_options' type-id='type-id-77' id='type-id-84'/>
    <typedef-decl name='tly_profile_stack' type-id='type-id-78' id='type-id-85'/>
    <typedef-decl name='tly_stack_visitor' type-id='type-id-86' id='type-id-87'/>
    <qualified-type-def type-id='type-id-81' const='yes' id='type-id-88'/>
    <pointer-type-def type-id='type-id-88' size-in-bits='64' id='type-id-89'/>
    <qualified-type-def type-id='type-id-82' const='yes' id='type-id-90'/>
    <pointer-type-def type-id='type-id-90' size-in-bits='64' id='type-id-91'/>
    <qualified-type-def type-id='type-id-83' const='yes' id='type-id-92'/>
    <pointer-type-def type-id='type-id-92' size-in-bits='64' id='type-id-93'/>
    <qualified-type-def type-id='type-id-93' const='yes' id='type-id-94'/>
    <pointer-type-def type-id='type-id-94' size-in-bits='64' id='type-id-79'/>
    <qualified-type-def type-id='type-id-84' const='yes' id='type-id-95'/>
    <pointer-type-def type-id='type-id-95' size-in-bits='64' id='type-id-96'/>
    <qualified-type-def type-id='type-id-85' const='yes' id='type-id-97'/>
    <pointer-type-def type-id='type-id-97' size-in-bits='64' id='type-id-98'/>
    <pointer-type-def type-id='type-id-81' size-in-bits='64' id='type-id-99'/>
    <pointer-type-def type-id='type-id-87' size-in-bits='64' id='type-id-100'/>
    <class-decl name='tly_profile' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-80'/>
    <function-decl name='tly_profile_open' mangled-name='tly_profile_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_open@@TALLYHO_0.1'>
      <parameter type-id='type-id-13'/>
      <parameter type-id='type-id-96'/>
      <parameter type-id='type-id-15'/>
      <return type-id='type-id-99'/>
    </function-decl>
    <function-decl name='tly_profile_close' mangled-name='tly_profile_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_close@@TALLYHO_0.1'>
      <parameter type-id='type-id-99'/>
      <return type-id='type-id-16'/>
    </function-decl>
    <function-decl name='tly_profile_event_at' mangled-name='tly_profile_event_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_event_at@@TALLYHO_0.1'>
      <parameter type-id='type-id-89'/>
      <parameter type-id='type-id-40'/>
      <return type-id='type-id-91'/>
    </function-decl>
    <function-decl name='tly_profile_function_at' mangled-name='tly_profile_function_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_function_at@@TALLYHO_0.1'>
      <parameter type-id='type-id-89'/>
      <parameter type-id='type-id-40'/>
      <parameter type-id='type-id-40'/>
      <return type-id='type-id-93'/>
    </function-decl>
    <function-decl name='tly_profile_note_at' mangled-name='tly_profile_note_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_note_at@@TALLYHO_0.1'>
      <parameter type-id='type-id-89'/>
      <parameter type-id='type-id-40'/>
      <return type-id='type-id-13'/>
    </function-decl>
    <function-decl name='tly_profile_visit_stacks' mangled-name='tly_profile_visit_stacks' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_profile_visit_stacks@@TALLYHO_0.1'>
      <parameter type-id='type-id-89'/>
      <parameter type-id='type-id-40'/>
      <parameter type-id='type-id-100'/>
      <parameter type-id='type-id-39'/>
      <return type-id='type-id-7'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-86'>
      <parameter type-id='type-id-98'/>
      <parameter type-id='type-id-39'/>
      <return type-id='type-id-7'/>
    </function-type>
  </abi-instr>
</abi-corpus>
