<abi-corpus version='2.1' architecture='elf-amd-x86_64' soname='libtallyho.so.0'>
  <elf-function-symbols>
    <elf-symbol name='tly_close' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_event_count' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_notify' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_notify_dispatch' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_notify_fd' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_notify_period' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_notify_totals' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_notify_with' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_open' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_print' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_read' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_read_parts' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_region_begin' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_region_end' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_regions_collect' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_regions_print' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_regions_read' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_sampler_add_thread' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_sampler_books' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_sampler_close' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_sampler_drain' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_sampler_fd' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_sampler_open' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_sampler_start' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_sampler_stop' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_sampler_threads' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_session_error' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_source_name' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_start' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_status_name' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_stop' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tly_wait' version='TALLYHO_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='collection.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='type-id-1'/>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='8' id='type-id-2'>
      <subrange length='1' type-id='type-id-3' id='type-id-4'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='160' id='type-id-5'>
      <subrange length='20' type-id='type-id-3' id='type-id-6'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='4064' id='type-id-7'>
      <subrange length='508' type-id='type-id-3' id='type-id-8'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-1' size-in-bits='4096' id='type-id-9'>
      <subrange length='512' type-id='type-id-3' id='type-id-10'/>
    </array-type-def>
    <type-decl name='double' size-in-bits='64' id='type-id-11'/>
    <enum-decl name='tly_source' id='type-id-12'>
      <underlying-type type-id='type-id-13'/>
      <enumerator name='TLY_SOURCE_HARDWARE' value='0'/>
      <enumerator name='TLY_SOURCE_SOFTWARE' value='1'/>
      <enumerator name='TLY_SOURCE_EXACT' value='2'/>
      <enumerator name='TLY_SOURCE_RUSAGE' value='3'/>
      <enumerator name='TLY_SOURCE_SIMULATED' value='4'/>
    </enum-decl>
    <enum-decl name='tly_status' id='type-id-14'>
      <underlying-type type-id='type-id-13'/>
      <enumerator name='TLY_NOT_COUNTED' value='0'/>
      <enumerator name='TLY_COUNTED' value='1'/>
      <enumerator name='TLY_ESTIMATED' value='2'/>
      <enumerator name='TLY_UNSUPPORTED' value='3'/>
      <enumerator name='TLY_DENIED' value='4'/>
      <enumerator name='TLY_INCONSISTENT' value='5'/>
    </enum-decl>
    <type-decl name='int' size-in-bits='32' id='type-id-15'/>
    <type-decl name='long int' size-in-bits='64' id='type-id-16'/>
    <type-decl name='signed char' size-in-bits='8' id='type-id-17'/>
    <class-decl name='_IO_FILE' size-in-bits='1728' is-struct='yes' visibility='default' id='type-id-18'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='_flags' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='_IO_read_ptr' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='_IO_read_end' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='_IO_read_base' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='_IO_write_base' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='_IO_write_ptr' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='_IO_write_end' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='_IO_buf_base' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='_IO_buf_end' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='_IO_save_base' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='_IO_backup_base' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='_IO_save_end' type-id='type-id-19' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='_markers' type-id='type-id-20' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='_chain' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='_fileno' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='928'>
        <var-decl name='_flags2' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='_old_offset' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='_cur_column' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1040'>
        <var-decl name='_vtable_offset' type-id='type-id-17' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1048'>
        <var-decl name='_shortbuf' type-id='type-id-2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='_lock' type-id='type-id-24' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='_offset' type-id='type-id-25' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='_codecvt' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='_wide_data' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='_freeres_list' type-id='type-id-21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='_freeres_buf' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='__pad5' type-id='type-id-29' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='_mode' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1568'>
        <var-decl name='_unused2' type-id='type-id-5' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_count' size-in-bits='1024' is-struct='yes' visibility='default' id='type-id-30'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='value' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='raw' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='status' type-id='type-id-32' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='source' type-id='type-id-33' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='coverage' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='event' type-id='type-id-34' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='reason' type-id='type-id-34' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='unit' type-id='type-id-34' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='scale' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='low' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='high' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='reserved' type-id='type-id-35' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_error' size-in-bits='8192' is-struct='yes' visibility='default' id='type-id-36'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='code' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='message' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4096'>
        <var-decl name='hint' type-id='type-id-9' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_region' size-in-bits='384' is-struct='yes' visibility='default' id='type-id-37'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='type-id-34' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='pid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='tid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='calls' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='min' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='max' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='stddev' type-id='type-id-11' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='FILE' type-id='type-id-18' id='type-id-38'/>
    <typedef-decl name='_IO_lock_t' type-id='type-id-39' id='type-id-40'/>
    <typedef-decl name='__off64_t' type-id='type-id-16' id='type-id-25'/>
    <typedef-decl name='__off_t' type-id='type-id-16' id='type-id-22'/>
    <typedef-decl name='__uint64_t' type-id='type-id-3' id='type-id-41'/>
    <typedef-decl name='size_t' type-id='type-id-3' id='type-id-29'/>
    <typedef-decl name='tly_count' type-id='type-id-30' id='type-id-42'/>
    <typedef-decl name='tly_error' type-id='type-id-36' id='type-id-43'/>
    <typedef-decl name='tly_region' type-id='type-id-37' id='type-id-44'/>
    <typedef-decl name='tly_source' type-id='type-id-12' id='type-id-33'/>
    <typedef-decl name='tly_status' type-id='type-id-14' id='type-id-32'/>
    <typedef-decl name='uint64_t' type-id='type-id-41' id='type-id-31'/>
    <array-type-def dimensions='1' type-id='type-id-31' size-in-bits='384' id='type-id-35'>
      <subrange length='6' type-id='type-id-3' id='type-id-45'/>
    </array-type-def>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='type-id-13'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='type-id-3'/>
    <type-decl name='unsigned short int' size-in-bits='16' id='type-id-23'/>
    <pointer-type-def type-id='type-id-38' size-in-bits='64' id='type-id-46'/>
    <pointer-type-def type-id='type-id-18' size-in-bits='64' id='type-id-21'/>
    <pointer-type-def type-id='type-id-47' size-in-bits='64' id='type-id-26'/>
    <pointer-type-def type-id='type-id-40' size-in-bits='64' id='type-id-24'/>
    <pointer-type-def type-id='type-id-48' size-in-bits='64' id='type-id-20'/>
    <pointer-type-def type-id='type-id-49' size-in-bits='64' id='type-id-27'/>
    <pointer-type-def type-id='type-id-1' size-in-bits='64' id='type-id-19'/>
    <qualified-type-def type-id='type-id-1' const='yes' id='type-id-50'/>
    <pointer-type-def type-id='type-id-50' size-in-bits='64' id='type-id-34'/>
    <qualified-type-def type-id='type-id-42' const='yes' id='type-id-51'/>
    <pointer-type-def type-id='type-id-51' size-in-bits='64' id='type-id-52'/>
    <qualified-type-def type-id='type-id-44' const='yes' id='type-id-53'/>
    <pointer-type-def type-id='type-id-53' size-in-bits='64' id='type-id-54'/>
    <pointer-type-def type-id='type-id-43' size-in-bits='64' id='type-id-55'/>
    <pointer-type-def type-id='type-id-56' size-in-bits='64' id='type-id-57'/>
    <pointer-type-def type-id='type-id-39' size-in-bits='64' id='type-id-28'/>
    <class-decl name='_IO_codecvt' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-47'/>
    <class-decl name='_IO_marker' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-48'/>
    <class-decl name='_IO_wide_data' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-49'/>
    <type-decl name='void' id='type-id-39'/>
    <function-decl name='tly_regions_collect' mangled-name='tly_regions_collect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_regions_collect@@TALLYHO_0.1'>
      <parameter type-id='type-id-34'/>
      <parameter type-id='type-id-55'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_regions_read' mangled-name='tly_regions_read' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_regions_read@@TALLYHO_0.1'>
      <parameter type-id='type-id-57'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_regions_print' mangled-name='tly_regions_print' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_regions_print@@TALLYHO_0.1'>
      <parameter type-id='type-id-46'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-56'>
      <parameter type-id='type-id-54'/>
      <parameter type-id='type-id-52'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-39'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='markers.c' language='LANG_C11'>
    <function-decl name='tly_region_begin' mangled-name='tly_region_begin' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_region_begin@@TALLYHO_0.1'>
      <parameter type-id='type-id-34'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_region_end' mangled-name='tly_region_end' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_region_end@@TALLYHO_0.1'>
      <parameter type-id='type-id-34'/>
      <return type-id='type-id-15'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='status.c' language='LANG_C11'>
    <function-decl name='tly_status_name' mangled-name='tly_status_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_status_name@@TALLYHO_0.1'>
      <parameter type-id='type-id-32'/>
      <return type-id='type-id-34'/>
    </function-decl>
    <function-decl name='tly_source_name' mangled-name='tly_source_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_source_name@@TALLYHO_0.1'>
      <parameter type-id='type-id-33'/>
      <return type-id='type-id-34'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='notifier.c' language='LANG_C11'>
    <enum-decl name='tly_delivery' id='type-id-58'>
      <underlying-type type-id='type-id-13'/>
      <enumerator name='TLY_DELIVER_IN_THREAD' value='0'/>
      <enumerator name='TLY_DELIVER_BY_FD' value='1'/>
    </enum-decl>
    <class-decl name='tly_notify_options' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-59'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-29' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='callback' type-id='type-id-60' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='context' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='period' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='later_period' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='seed' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='jitter_percent' type-id='type-id-61' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='delivery' type-id='type-id-62' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_overflow' size-in-bits='576' is-struct='yes' visibility='default' id='type-id-63'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='session' type-id='type-id-64' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='event' type-id='type-id-34' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='ip' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='pid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='tid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='period' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='missed' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='counts' type-id='type-id-52' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='event_count' type-id='type-id-29' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='index' type-id='type-id-29' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='tly_callback' type-id='type-id-65' id='type-id-66'/>
    <typedef-decl name='tly_delivery' type-id='type-id-58' id='type-id-62'/>
    <typedef-decl name='tly_notify_options' type-id='type-id-59' id='type-id-67'/>
    <typedef-decl name='tly_overflow' type-id='type-id-63' id='type-id-68'/>
    <typedef-decl name='tly_session' type-id='type-id-69' id='type-id-70'/>
    <type-decl name='unsigned int' size-in-bits='32' id='type-id-61'/>
    <qualified-type-def type-id='type-id-67' const='yes' id='type-id-71'/>
    <pointer-type-def type-id='type-id-71' size-in-bits='64' id='type-id-72'/>
    <qualified-type-def type-id='type-id-68' const='yes' id='type-id-73'/>
    <pointer-type-def type-id='type-id-73' size-in-bits='64' id='type-id-74'/>
    <pointer-type-def type-id='type-id-66' size-in-bits='64' id='type-id-60'/>
    <pointer-type-def type-id='type-id-70' size-in-bits='64' id='type-id-64'/>
    <pointer-type-def type-id='type-id-31' size-in-bits='64' id='type-id-75'/>
    <function-decl name='tly_notify_with' mangled-name='tly_notify_with' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_notify_with@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <parameter type-id='type-id-34'/>
      <parameter type-id='type-id-72'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_notify' mangled-name='tly_notify' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_notify@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <parameter type-id='type-id-34'/>
      <parameter type-id='type-id-31'/>
      <parameter type-id='type-id-60'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_notify_period' mangled-name='tly_notify_period' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_notify_period@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <parameter type-id='type-id-34'/>
      <parameter type-id='type-id-31'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_notify_totals' mangled-name='tly_notify_totals' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_notify_totals@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <parameter type-id='type-id-34'/>
      <parameter type-id='type-id-75'/>
      <parameter type-id='type-id-75'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_notify_fd' mangled-name='tly_notify_fd' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_notify_fd@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_notify_dispatch' mangled-name='tly_notify_dispatch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_notify_dispatch@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <class-decl name='tly_session' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-69'/>
    <function-type size-in-bits='64' id='type-id-65'>
      <parameter type-id='type-id-74'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-39'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='session.c' language='LANG_C11'>
    <enum-decl name='tly_split' id='type-id-76'>
      <underlying-type type-id='type-id-13'/>
      <enumerator name='TLY_SPLIT_NONE' value='0'/>
      <enumerator name='TLY_SPLIT_THREAD' value='1'/>
      <enumerator name='TLY_SPLIT_PROCESS' value='2'/>
      <enumerator name='TLY_SPLIT_CPU' value='3'/>
    </enum-decl>
    <class-decl name='tly_options' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-77'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-29' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='command' type-id='type-id-78' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='pid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='tid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='cpus' type-id='type-id-34' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='cgroup' type-id='type-id-34' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='split' type-id='type-id-79' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='catalog' type-id='type-id-80' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_part' size-in-bits='192' is-struct='yes' visibility='default' id='type-id-81'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='pid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='tid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='cpu' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='type-id-34' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='tly_catalog' type-id='type-id-82' id='type-id-83'/>
    <typedef-decl name='tly_options' type-id='type-id-77' id='type-id-84'/>
    <typedef-decl name='tly_part' type-id='type-id-81' id='type-id-85'/>
    <typedef-decl name='tly_split' type-id='type-id-76' id='type-id-79'/>
    <qualified-type-def type-id='type-id-19' const='yes' id='type-id-86'/>
    <pointer-type-def type-id='type-id-86' size-in-bits='64' id='type-id-78'/>
    <qualified-type-def type-id='type-id-43' const='yes' id='type-id-87'/>
    <pointer-type-def type-id='type-id-87' size-in-bits='64' id='type-id-88'/>
    <qualified-type-def type-id='type-id-84' const='yes' id='type-id-89'/>
    <pointer-type-def type-id='type-id-89' size-in-bits='64' id='type-id-90'/>
    <qualified-type-def type-id='type-id-85' const='yes' id='type-id-91'/>
    <pointer-type-def type-id='type-id-91' size-in-bits='64' id='type-id-92'/>
    <qualified-type-def type-id='type-id-70' const='yes' id='type-id-93'/>
    <pointer-type-def type-id='type-id-93' size-in-bits='64' id='type-id-94'/>
    <pointer-type-def type-id='type-id-83' size-in-bits='64' id='type-id-80'/>
    <pointer-type-def type-id='type-id-42' size-in-bits='64' id='type-id-95'/>
    <pointer-type-def type-id='type-id-96' size-in-bits='64' id='type-id-97'/>
    <class-decl name='tly_catalog' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-82'/>
    <function-decl name='tly_session_error' mangled-name='tly_session_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_session_error@@TALLYHO_0.1'>
      <parameter type-id='type-id-94'/>
      <return type-id='type-id-88'/>
    </function-decl>
    <function-decl name='tly_open' mangled-name='tly_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_open@@TALLYHO_0.1'>
      <parameter type-id='type-id-34'/>
      <parameter type-id='type-id-90'/>
      <return type-id='type-id-64'/>
    </function-decl>
    <function-decl name='tly_start' mangled-name='tly_start' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_start@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_stop' mangled-name='tly_stop' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_stop@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_wait' mangled-name='tly_wait' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_wait@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_event_count' mangled-name='tly_event_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_event_count@@TALLYHO_0.1'>
      <parameter type-id='type-id-94'/>
      <return type-id='type-id-29'/>
    </function-decl>
    <function-decl name='tly_read' mangled-name='tly_read' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_read@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <parameter type-id='type-id-95'/>
      <parameter type-id='type-id-29'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_read_parts' mangled-name='tly_read_parts' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_read_parts@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <parameter type-id='type-id-97'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_print' mangled-name='tly_print' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_print@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <parameter type-id='type-id-46'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_close' mangled-name='tly_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_close@@TALLYHO_0.1'>
      <parameter type-id='type-id-64'/>
      <return type-id='type-id-39'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-96'>
      <parameter type-id='type-id-92'/>
      <parameter type-id='type-id-52'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-39'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='public.c' language='LANG_C11'>
    <class-decl name='tly_sample' size-in-bits='832' is-struct='yes' visibility='default' id='type-id-98'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='pid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='tid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='cpu' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='is_in_kernel' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='batch' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='time' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='ip' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='period' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='address' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='latency' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='data_source' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='stack' type-id='type-id-99' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='stack_depth' type-id='type-id-29' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='counts' type-id='type-id-99' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='count_count' type-id='type-id-29' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_sample_books' size-in-bits='768' is-struct='yes' visibility='default' id='type-id-100'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kept' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='lost' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='throttles' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='wakeups' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='stops' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='damaged' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='is_loss_exact' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='is_user_only' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='reserved' type-id='type-id-101' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_sampled_thread' size-in-bits='512' is-struct='yes' visibility='default' id='type-id-102'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='pid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='tid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='has_ended' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='batches' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='kept' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='lost' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='reserved' type-id='type-id-103' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tly_sampler_options' size-in-bits='384' is-struct='yes' visibility='default' id='type-id-104'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-29' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='period' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='frequency' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='buffer_pages' type-id='type-id-105' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='flags' type-id='type-id-105' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='pid' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='reserved' type-id='type-id-15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='catalog' type-id='type-id-80' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int64_t' type-id='type-id-16' id='type-id-106'/>
    <typedef-decl name='__uint32_t' type-id='type-id-61' id='type-id-107'/>
    <typedef-decl name='int64_t' type-id='type-id-106' id='type-id-108'/>
    <typedef-decl name='tly_sample' type-id='type-id-98' id='type-id-109'/>
    <typedef-decl name='tly_sample_books' type-id='type-id-100' id='type-id-110'/>
    <typedef-decl name='tly_sampled_thread' type-id='type-id-102' id='type-id-111'/>
    <typedef-decl name='tly_sampler' type-id='type-id-112' id='type-id-113'/>
    <typedef-decl name='tly_sampler_options' type-id='type-id-104' id='type-id-114'/>
    <typedef-decl name='uint32_t' type-id='type-id-107' id='type-id-105'/>
    <array-type-def dimensions='1' type-id='type-id-31' size-in-bits='192' id='type-id-103'>
      <subrange length='3' type-id='type-id-3' id='type-id-115'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-31' size-in-bits='320' id='type-id-101'>
      <subrange length='5' type-id='type-id-3' id='type-id-116'/>
    </array-type-def>
    <qualified-type-def type-id='type-id-109' const='yes' id='type-id-117'/>
    <pointer-type-def type-id='type-id-117' size-in-bits='64' id='type-id-118'/>
    <qualified-type-def type-id='type-id-113' const='yes' id='type-id-119'/>
    <pointer-type-def type-id='type-id-119' size-in-bits='64' id='type-id-120'/>
    <qualified-type-def type-id='type-id-114' const='yes' id='type-id-121'/>
    <pointer-type-def type-id='type-id-121' size-in-bits='64' id='type-id-122'/>
    <qualified-type-def type-id='type-id-31' const='yes' id='type-id-123'/>
    <pointer-type-def type-id='type-id-123' size-in-bits='64' id='type-id-99'/>
    <pointer-type-def type-id='type-id-110' size-in-bits='64' id='type-id-124'/>
    <pointer-type-def type-id='type-id-111' size-in-bits='64' id='type-id-125'/>
    <pointer-type-def type-id='type-id-113' size-in-bits='64' id='type-id-126'/>
    <pointer-type-def type-id='type-id-126' size-in-bits='64' id='type-id-127'/>
    <pointer-type-def type-id='type-id-128' size-in-bits='64' id='type-id-129'/>
    <class-decl name='tly_catalog' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-130'/>
    <class-decl name='tly_sampler' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-112'/>
    <function-decl name='tly_sampler_open' mangled-name='tly_sampler_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_sampler_open@@TALLYHO_0.1'>
      <parameter type-id='type-id-127'/>
      <parameter type-id='type-id-34'/>
      <parameter type-id='type-id-122'/>
      <parameter type-id='type-id-55'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_sampler_add_thread' mangled-name='tly_sampler_add_thread' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_sampler_add_thread@@TALLYHO_0.1'>
      <parameter type-id='type-id-126'/>
      <parameter type-id='type-id-15'/>
      <parameter type-id='type-id-55'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_sampler_start' mangled-name='tly_sampler_start' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_sampler_start@@TALLYHO_0.1'>
      <parameter type-id='type-id-126'/>
      <parameter type-id='type-id-55'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_sampler_stop' mangled-name='tly_sampler_stop' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_sampler_stop@@TALLYHO_0.1'>
      <parameter type-id='type-id-126'/>
      <parameter type-id='type-id-55'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_sampler_fd' mangled-name='tly_sampler_fd' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_sampler_fd@@TALLYHO_0.1'>
      <parameter type-id='type-id-120'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_sampler_drain' mangled-name='tly_sampler_drain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_sampler_drain@@TALLYHO_0.1'>
      <parameter type-id='type-id-126'/>
      <parameter type-id='type-id-129'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-108'/>
    </function-decl>
    <function-decl name='tly_sampler_books' mangled-name='tly_sampler_books' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_sampler_books@@TALLYHO_0.1'>
      <parameter type-id='type-id-126'/>
      <parameter type-id='type-id-124'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_sampler_threads' mangled-name='tly_sampler_threads' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_sampler_threads@@TALLYHO_0.1'>
      <parameter type-id='type-id-126'/>
      <parameter type-id='type-id-125'/>
      <parameter type-id='type-id-29'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-decl name='tly_sampler_close' mangled-name='tly_sampler_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tly_sampler_close@@TALLYHO_0.1'>
      <parameter type-id='type-id-126'/>
      <return type-id='type-id-15'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-128'>
      <parameter type-id='type-id-118'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-39'/>
    </function-type>
  </abi-instr>
</abi-corpus>
