{{ config(unique_key='product_id', partition_by=['category', 'bucket(16, product_id)']) }}

select
    product_id,
    category,
    product_name,
    quantity_available,
    last_update_time
from {{ ref('stg_shop__product') }}
